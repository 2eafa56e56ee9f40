"""Turns the JSON of an exported program into a model."""

import json
from typing import Any

from opscope.ir import Importer, Model, ScalarType, TokenType, Type
from opscope.ir.integrity import check_field_types
from opscope.readers.common.structure import expecting
from opscope.readers.common.tracebacks import source_line
from opscope.readers.formats.torch import calls, ops
from opscope.readers.formats.torch.programs import Placeholder, Program
from opscope.readers.formats.torch.pt2 import schema
from opscope.readers.formats.torch.pt2.payloads import Payloads
from opscope.readers.formats.torch.pt2.schema import Json
from opscope.readers.formats.torch.scopes import module_scope
from opscope.readers.input.archives import unzipped
from opscope.readers.input.source import Hashing, Source
from opscope.support.errors import warn
from opscope.support.words import quoted, some

_SCALARS = {"sym_int_values": "int", "sym_bool_values": "bool", "sym_float_values": "float"}
_USUAL_OPSETS = {"aten": 10}
_STORED = ("parameter", "buffer", "tensor_constant", "custom_obj")
_NAMED = ("as_tensor", "as_custom_obj", "as_token")
_LISTS_OF_NAMED = ("as_tensors", "as_nested_tensors")


def read(source: Source, graph_members: list[str]) -> Model:
    with unzipped(source.stream()) as archive, expecting("a .pt2 archive"):
        member, *others = graph_members
        if others:
            warn(f"{source.name} holds {len(others) + 1} models; only {quoted(member)} is read")
        program = json.loads(archive.read(member))
        builder, catalog = Importer(member.partition("/")[0]), ops.Catalog()
        main = _GraphReader(program["graph_module"]["graph"], builder, catalog)
        payloads = Payloads(archive, member)
        labels = main.add_program_inputs(program, payloads, source.hashing)
        if payloads.missing:
            source.unread.append(f"the archive lacks the data of {some(payloads.missing)}")
        pending = main.run()
        while pending:
            body = _GraphReader(*pending.pop(), catalog)
            body.add_inputs()
            pending += body.run()
        producer = {"producer": f"pytorch {program.get('torch_version', '')}".strip()}
        model = builder.finish(
            format="pt2", metadata=producer, traits=catalog.traits, labels=labels
        )
        check_field_types(model)
        return model


class _GraphReader:
    def __init__(self, graph: Json, builder: Importer, catalog: ops.Catalog) -> None:
        self._graph, self._builder, self._catalog = graph, builder, catalog
        self._details = schema.unknown_fields("Graph", graph)
        self._bodies: list[tuple[Json, Importer]] = []
        self._types: dict[str, Type] = {}
        self._value_details: dict[str, Json] = {}
        for name, meta in graph["tensor_values"].items():
            self._types[name] = schema.tensor_type(meta)
            if details := schema.tensor_details(meta):
                self._value_details[name] = details
                builder.describe_value(name, details=details)
        for table, dtype in _SCALARS.items():
            self._types |= dict.fromkeys(graph.get(table, ()), ScalarType(dtype))

        self._calls = [self._call(node) for node in graph["nodes"]]
        self._returned = [self._argument(output) for output in graph["outputs"]]
        self._used = {name for call in self._calls for name in call.operands}
        self._used.update(filter(None, _names(self._returned)))

    def add_program_inputs(
        self, program: Json, payloads: Payloads, hashing: Hashing
    ) -> dict[str, str]:
        """Add the inputs of the main graph, and return their names in the module."""
        module = program["graph_module"]
        specs = zip(module["signature"]["input_specs"], self._graph["inputs"], strict=True)
        placeholders = [self._placeholder(*pair) for pair in specs]
        for one in (one for one in placeholders if one.path):
            is_weight = one.kind in ("parameter", "buffer")
            one.tensor = payloads.tensor(one.path)
            one.contents = payloads.contents(
                one.path,
                keep_small=not is_weight,
                hash_others=hashing == "everything" or (hashing == "constants" and not is_weight),
            )
        signatures = {call["fqn"]: call["signature"] for call in module["module_call_graph"]}
        signature = signatures.get("") or {}
        structures = {"input structure": "in_spec", "output structure": "out_spec"}
        described = Program(
            placeholders,
            list(map(_output_kind, module["signature"]["output_specs"])),
            {
                size: (bounds["min_val"], bounds["max_val"])
                for size, bounds in program["range_constraints"].items()
            },
            {name: signature[key] for name, key in structures.items() if key in signature},
        )
        self._details |= described.add_inputs(self._builder, self._used)
        versions = program["opset_version"].items() - _USUAL_OPSETS.items()
        self._details |= {f"opset {name}": version for name, version in sorted(versions)}
        self._details |= schema.unknown_fields("ExportedProgram", program)
        self._details |= schema.unknown_fields("GraphModule", module)
        return described.labels

    def add_inputs(self) -> None:
        """Add the inputs of a body."""
        given = map(self._argument, self._graph["inputs"])
        for position, value in enumerate(calls.leaves(given)):
            if isinstance(value, calls.Use):
                self._builder.input(value.name, self._types.get(value.name))
            else:
                self._details[f"input {position}"] = value

    def run(self) -> list[tuple[Json, Importer]]:
        """Add the ops and the outputs, and return the bodies that are still to be read."""
        for node, call in zip(self._graph["nodes"], self._calls, strict=True):
            made = list(calls.leaves(map(self._argument, node["outputs"])))
            results = _names(made)
            if any(value is not None and not isinstance(value, calls.Use) for value in made):
                call.details["results"] = ["_" if isinstance(v, calls.Use) else v for v in made]
            metadata = node["metadata"]
            stack = metadata.get("nn_module_stack")
            modules = (entry.split(",")[1:3] for entry in stack.split(";")) if stack else ()
            call.add_to(
                self._builder,
                self._catalog,
                results,
                returns=any(results),
                type=[self._types.get(name or "") for name in results],
                name=node.get("name") or next(filter(None, results), ""),
                scope=module_scope(modules) if stack else None,
                source=source_line(metadata.get("stack_trace", "")),
            )
        self._details |= calls.add_outputs(self._builder, self._returned)
        self._builder.describe_graph(details=self._details)
        return self._bodies

    def _placeholder(self, spec: Json, argument: Json) -> Placeholder:
        ((kind, fields),) = spec.items()
        value = self._argument(argument)
        if not isinstance(value, calls.Use):
            its_type = ScalarType(type(value).__name__)
            return Placeholder(fields.get("name", kind), kind, its_type, details={"value": value})
        details = dict(self._value_details.get(value.name, ()))
        if kind == "custom_obj":
            details["class"] = fields["arg"]["class_fqn"]
        elif kind not in ("user_input", "token", *_STORED):
            details["kind"] = kind
        return Placeholder(
            value.name,
            kind,
            TokenType() if kind == "token" else self._types.get(value.name),
            _text(fields[f"{kind}_name"]) if kind in _STORED else "",
            details=details,
        )

    def _call(self, node: Json) -> calls.Call:
        op = ops.op_name(node["target"])
        arguments = [(given["name"], self._argument(given["arg"])) for given in node["inputs"]]
        call = calls.sort_arguments(op, arguments, self._catalog.schema(op))
        call.details |= schema.unknown_fields("Node", node)
        return call

    def _argument(self, union: Json) -> Any:
        ((kind, content),) = union.items()
        if kind == "as_name":
            return calls.Use(_text(content))
        if kind in _NAMED:
            return calls.Use(_text(content["name"]))
        if kind in _LISTS_OF_NAMED:
            inner = ("as_tensors" if isinstance(item, list) else "as_tensor" for item in content)
            return [self._argument({k: v}) for k, v in zip(inner, content, strict=True)]
        if kind == "as_graph":
            builder = self._builder.body(content["name"])
            self._bodies.append((content["graph"], builder))
            return calls.Body(builder)
        if kind == "as_string_to_argument":
            return calls.Items("dict", ([k, self._argument(v)] for k, v in content.items()))
        if kind.startswith(("as_sym_", "as_optional_")):
            if isinstance(content, list):
                return [self._argument(item) for item in content]
            return self._argument(content)
        return schema.literal(kind, content)


def _text(name: object) -> str:
    if not isinstance(name, str):
        raise ValueError(f"{name!r} is no name")
    return name


def _names(values: list[Any]) -> list[str | None]:
    return [value.name if isinstance(value, calls.Use) else None for value in calls.leaves(values)]


def _output_kind(spec: Json) -> tuple[str, str]:
    ((kind, fields),) = spec.items()
    return kind, next((text for key, text in fields.items() if key.endswith("_name")), "")
