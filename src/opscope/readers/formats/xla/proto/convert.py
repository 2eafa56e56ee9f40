"""Turns an HloModuleProto into what the parser makes of the same module's text."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from opscope.ir import Model, TensorType
from opscope.ir.model import STORED_AS
from opscope.readers.common import protobuf, unread
from opscope.readers.formats.xla import hlo, hlo_syntax, ops, proto
from opscope.readers.formats.xla.hlo_metadata import Frame, sources_of
from opscope.readers.formats.xla.hlo_syntax import Computation, Instruction, Module, Spelling
from opscope.readers.formats.xla.proto import literals, spelling
from opscope.readers.formats.xla.proto.messages import schema
from opscope.readers.formats.xla.proto.spelling import Written, braced
from opscope.readers.input.source import Source
from opscope.support import limits
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_T = TypeVar("_T")

_LOCAL = 0xFFFFFFFF
"""The bits of an instruction's id that tell it from the others in its computation."""

_OF_ONE_OP = ("name", "id", "operand_ids", "predecessor_ids", "callee_ids", "parameter_number")
_NO_ATTRIBUTES = ("opcode", "shape", "literal", "payload", "statistics", "origin", "sparsity")
_NO_SETTINGS = (
    *("name", "id", "runtime_id", "entry_name", "entry_id", "computations", "signature"),
    *("schedule", "devices", "frames", "payloads", "profile", "origins", "is_dynamic"),
)
_CALLEE_KEYS = {
    **dict.fromkeys(("fusion", "async-start", "custom-call"), "calls"),
    **dict.fromkeys(("async-update", "async-done"), ""),  # the text names it only at the start
    "conditional": "branch_computations",
}
_COLLECTIVES = """all-gather all-gather-start all-reduce all-reduce-start all-to-all reduce-scatter
    collective-broadcast ragged-all-to-all"""
# The text has these even where they are empty or zero, and a protobuf then leaves them out.
_ALWAYS = {
    opcode: dict(pair.split("=") for pair in pairs.split())
    for opcodes, pairs in {
        "broadcast reduce reverse transpose map": "dimensions={}",
        "get-tuple-element": "index=0",
        "dot ragged-dot": "lhs_contracting_dims={} rhs_contracting_dims={}",
        "slice": "slice={}",
        "dynamic-slice": "dynamic_slice_sizes={}",
        "gather": """offset_dims={} collapsed_slice_dims={} start_index_map={} index_vector_dim=0
            slice_sizes={}""",
        "scatter": """update_window_dims={} inserted_window_dims={} scatter_dims_to_operand_dims={}
            index_vector_dim=0""",
        "fft": "fft_type=FFT",
        "topk": "k=0 largest=false",
        "reduce-precision": "exponent_bits=0 mantissa_bits=0",
        "rng-bit-generator": "algorithm=rng_default",
        "rng-get-and-update-state": "delta=0",
        "batch-norm-training batch-norm-inference batch-norm-grad": "epsilon=0 feature_index=0",
        "collective-permute collective-permute-start": "source_target_pairs={}",
        "custom-call": "api_version=API_VERSION_UNSPECIFIED",
        _COLLECTIVES: "replica_groups={}",
    }.items()
    for opcode in opcodes.split()
}
_NEVER = {
    *(("feature_group_count", "1"), ("batch_group_count", "1"), ("window", "{}")),
    *(("api_version", "API_VERSION_ORIGINAL"), ("async_execution_thread", '"main"')),
    *(("type", it) for it in ("FLOAT", "SIGNED", "UNSIGNED")),  # the operands' type implies them
}


def read(source: Source) -> Model:
    message = schema().read(proto.outermost_message(source), source)
    while hasattr(message, "inner"):
        message = message.inner
    if not message.HasField("signature"):  # which follows the computations
        raise OpscopeError(
            f"the module ends at byte {source.size:,} without its signature; is the file cut short?"
        )
    limits.OPS.check(sum(len(it.instructions) for it in message.computations))
    return hlo.of_module(_Converter(message).module(), {STORED_AS: "HloModuleProto"})


class _Converter:
    def __init__(self, message: Any) -> None:
        self._message = message
        self._names = {it.id: protobuf.text(it.name) for it in message.computations}
        self._payloads = dict(enumerate(message.payloads))
        self._sources, self._outer_sources = _sources(message.frames)
        self._templates: dict[Hashable, tuple[Spelling, str]] = {}

    def module(self) -> Module:
        message, computations = self._message, dict[str, Computation]()
        schedule = {it.key: it.value.items for it in message.schedule.sequences}
        for stored in message.computations:
            computation = self._computation(stored, schedule.get(stored.id))
            if computations.setdefault(computation.name, computation) is not computation:
                raise OpscopeError(f"a second computation named {quoted(computation.name)}")
        computations[_found(self._names, message.entry_id, "the entry computation")].is_entry = True
        return Module(protobuf.text(message.name), self._settings(), iter(computations.values()))

    def _settings(self) -> Written:
        message, devices = self._message, self._message.devices
        written = spelling.attributes(message, but=_NO_SETTINGS)
        taken = ", ".join(map(spelling.shape, message.signature.parameters))
        result = spelling.shape(message.signature.result)
        written["entry_computation_layout"] = f"{{({taken})->{result}}}"
        if message.HasField("schedule"):
            written["is_scheduled"] = "true"
        written |= {
            k: v for k, v in spelling.attributes(devices, ["partitions"]).items() if v != "1"
        }
        ids = [id for partition in devices.partitions for id in partition.items]
        if ids != list(range(len(ids))):
            written["device_assignment"] = braced(ids)
        for name in "computations", "frames":
            message.ClearField(name)
        return written | _unknown(message)

    def _computation(self, stored: Any, schedule: Sequence[int] | None) -> Computation:
        name = protobuf.text(stored.name)
        by_id = {it.id & _LOCAL: it for it in stored.instructions}
        names = {id: protobuf.text(it.name) for id, it in by_id.items()}
        order = list(by_id) if schedule is None else [id & _LOCAL for id in schedule]
        if len(set(names.values())) < len(stored.instructions) or sorted(order) != sorted(by_id):
            raise OpscopeError(f"{quoted(name)} lists an instruction twice or never; dump it again")
        parameters, instructions, shapes = [], [], dict[str, str]()
        for it in map(by_id.__getitem__, order):
            number, instruction = it.parameter_number, self._instruction(it, names, shapes)
            if instruction.spelling.opcode == "parameter":
                parameters.append((number, instruction))
            else:
                instructions.append(instruction)
        parameters.sort(key=lambda pair: pair[0])
        if any(number != place for place, (number, _) in enumerate(parameters)):
            raise OpscopeError(f"the parameters of {quoted(name)} are misnumbered; dump it again")
        root = _found(names, stored.root_id & _LOCAL, f"the root of {quoted(name)}")
        thread = stored.execution_thread
        settings = {"execution_thread": spelling.string(thread)} if thread else {}
        stored.ClearField("instructions")
        settings |= _unknown(stored)
        return Computation(name, [it for _, it in parameters], instructions, root, settings)

    def _instruction(self, it: Any, names: dict[int, str], shapes: dict[str, str]) -> Instruction:
        """Take from a message what is its own, so that what is left is equal for ops alike."""
        name, opcode, metadata = names[it.id & _LOCAL], protobuf.text(it.opcode), it.metadata

        def named(ids: Iterable[int]) -> list[str]:
            return [_found(names, id & _LOCAL, "an operand of", name) for id in ids]

        operands, waits = named(it.operand_ids), named(it.predecessor_ids)
        callees = [_found(self._names, id, "a callee of", name) for id in it.callee_ids]
        op_name = protobuf.text(metadata.op_name)
        sources = self._outer_sources if op_name.endswith(ops.CONSTRAINT) else self._sources
        source = sources.get(metadata.frame, "")
        if metadata.source_file:
            source = f"{protobuf.text(metadata.source_file)}:{metadata.source_line}"
        for field in *_OF_ONE_OP, "metadata":
            it.ClearField(field)
        if (key := (it.SerializeToString(), *waits)) not in self._templates:
            self._templates[key] = self._template(it, opcode, waits)
        spelled, literal = self._templates[key]
        shapes[name] = spelled.shape
        selector = shapes.get(operands[0], "") if operands else ""
        roles = _by_role(opcode, callees, selector) if callees else None
        return Instruction(name, spelled, operands, literal, roles, op_name, source)

    def _template(self, it: Any, opcode: str, waits: list[str]) -> tuple[Spelling, str]:
        """Return an instruction's spelling, and the text of its literal."""
        written = _ALWAYS.get(opcode, {}) | spelling.attributes(it, but=_NO_ATTRIBUTES)
        if it.HasField("payload"):
            config = it.payload.value
            if it.payload.HasField("id"):
                config = _found(self._payloads, it.payload.id, "a backend_config")
            written["backend_config"] = spelling.string(config)
        if opcode == "iota":
            written["iota_dimension"] = written.pop("dimensions", "").strip("{}")
        if opcode == "custom-call" and written.pop("constrain_layout", ""):
            written.setdefault("operand_layout_constraints", "{}")
        literal = literals.text(it.literal) if it.HasField("literal") else "{...}"
        if opcode != "constant" and it.HasField("literal"):
            written["literal"] = f"{spelling.shape(it.literal.shape)} {literal}"
        if waits:
            written["control-predecessors"] = braced(waits)
        written = {key: text for key, text in written.items() if (key, text) not in _NEVER}
        shape = spelling.shape(it.shape)
        is_array = isinstance(hlo_syntax.type_of(shape), TensorType)
        settings = hlo_syntax.understood(written | _unknown(it), is_array)
        return hlo_syntax.spelled(opcode, shape, settings), literal if opcode == "constant" else ""


def _by_role(opcode: str, callees: list[str], selector: str) -> dict[str, str]:
    """Return an op's computations. `selector` is the shape of a conditional's first operand."""
    match opcode, callees:
        case "while", [body, condition]:
            written = {"condition": condition, "body": body}
        case "select-and-scatter", [select, scatter]:
            written = {"select": select, "scatter": scatter}
        case "conditional", [then, otherwise] if selector == "pred[]":
            written = {"true_computation": then, "false_computation": otherwise}
        case _:
            key = _CALLEE_KEYS.get(opcode, "to_apply")
            written = {key: braced(callees)}
    return hlo_syntax.callees(written)


def _sources(index: Any) -> tuple[dict[int, str], dict[int, str]]:
    """Return `file:line` by frame id: its own, and outside helpers. All ids count from 1."""
    files = dict(enumerate(protobuf.texts(index.files), 1))
    places = {
        id: f"{files[it.file]}:{it.line}"
        for id, it in enumerate(index.places, 1)
        if it.file in files
    }
    frames = {id: Frame(it.place, it.parent) for id, it in enumerate(index.frames, 1)}
    functions = {id: (it.file, it.function) for id, it in enumerate(index.places, 1)}
    return sources_of(frames, places, functions)


def _unknown(message: Any) -> Written:
    return unread.unknown_fields(message, "the HLO reader")


def _found(table: Mapping[int, _T], id: int, what: str, name: str = "") -> _T:
    if id not in table:
        subject = f"{what} {quoted(name)}" if name else what
        raise OpscopeError(f"{subject} has the id {id}, which is not in the file; dump it again")
    return table[id]
