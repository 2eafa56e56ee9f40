"""Running ONNX models in onnxruntime. All of it belongs in a child; see `running/capped.py`."""
