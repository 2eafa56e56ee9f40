"""Keras: `.keras` archives, `.h5` files, the JSON of `to_json()`, and live models."""

from opscope.readers.descriptor import FileReader, Format, Late, for_any_model
from opscope.readers.input.source import Source

HDF5 = b"\x89HDF"

_IN_A_MODEL = ("layers", "keras_version", "inbound_nodes", "batch_input_shape")


def _detect(source: Source) -> bool:
    if source.head.startswith(HDF5):
        return True
    if source.is_json_with("class_name") and source.is_json_with(*_IN_A_MODEL):
        return True
    return {"config.json", "metadata.json"} <= set(source.zip_members())


KERAS = Format(
    name="keras",
    meanings=Late("keras.meanings:TABLE"),
    stored_types="claims",
    revised=3,
    traits=for_any_model(Late("keras.ops:traits")),
    upgrade=Late("keras.by_class:in_todays_order"),
    reader=FileReader(
        _detect, Late("keras.files:read"), named_files=Late("keras.files:named_files")
    ),
    main_file="model.weights.h5",
    live_classes={(package, "Model"): Late("keras.live:from_model") for package in ("keras", "tf")},
)
