"""What a file says that the IR has no field for: devices, annotations, and unknown fields."""

from collections.abc import Sequence
from typing import Any

from opscope.readers.common.protobuf import text, texts
from opscope.readers.common.unread import opaque, unknown_fields
from opscope.readers.formats.onnx.core import messages
from opscope.readers.formats.onnx.parse import Skeleton
from opscope.support.errors import warn


def of_model(skeleton: Skeleton) -> dict[str, Any]:
    """Return the details of the main graph, once all is read. Some come with a warning."""
    model = skeleton.proto
    details: dict[str, Any] = {
        f"devices of {text(one.name)}": (one.num_devices, *texts(one.device))
        for one in model.configuration
    }
    if model.training_info:
        warn("the model's training_info graphs are not shown, nor are their weights compared")
        details["training_info"] = opaque([it.SerializeToString() for it in model.training_info])
    if skeleton.may_have_unknown_fields:
        details |= unknown_fields(skeleton.whole(), "the installed onnx")
    return details


def of_devices(
    node: messages.NodeProto, operands: Sequence[str], results: Sequence[str]
) -> dict[str, Any]:
    """Return an op's pipeline stages and shardings, with tensors by position and not by name."""
    places = {name: f"result {index}" for index, name in enumerate(results)}
    places |= {name: f"operand {index}" for index, name in enumerate(operands)}
    details: dict[str, Any] = {}
    for configuration in node.device_configurations:
        name = text(configuration.configuration_id)
        details[f"pipeline stage on {name}"] = configuration.pipeline_stage
        for spec in configuration.sharding_spec:
            tensor = text(spec.tensor_name)
            key = f"sharding of {places.get(tensor, tensor)} on {name}"
            details[key] = "; ".join(filter(None, (details.get(key), _sharding(spec))))
    return details


def of_annotations(graph: messages.GraphProto) -> dict[str, dict[str, str]]:
    """Return the names of the quantization parameters of each annotated value, by their keys."""
    return {
        text(one.tensor_name): {
            text(entry.key): text(entry.value) for entry in one.quant_parameter_tensor_names
        }
        for one in graph.quantization_annotation
    }


def _sharding(spec: messages.ShardingSpecProto) -> str:
    parts = [f"devices {list(spec.device)}"]
    groups = sorted((entry.key, list(entry.value)) for entry in spec.index_to_device_group_map)
    parts += [f"group {key} is {devices}" for key, devices in groups]
    for dim in spec.sharded_dim:
        splits = (
            f"{one.num_shards} shards" + (f" of {one.dim_value}" if one.dim_value else "")
            for one in dim.simple_sharding
        )
        parts.append(f"axis {dim.axis} in {' and '.join(splits)}")
    return ", ".join(parts)
