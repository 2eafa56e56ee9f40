import pytest

from benchmarks import verify_models
from opscope.running import jobs
from tests.helpers.support import need


@pytest.fixture
def runtime(monkeypatch):
    """Runs ONNX models in this process, which spares each test the start of a child."""
    monkeypatch.setattr(jobs, "in_child", lambda work, *args: work(*args))
    return need("onnxruntime")


@pytest.fixture(scope="session")
def architecture(torch, tmp_path_factory):
    need("transformers")
    need("onnxslim")
    folder = tmp_path_factory.mktemp("unet")
    module, args = next(it[1:] for it in verify_models.architectures() if it[0] == "UNet")
    verify_models.export(module, args, folder)
    return folder
