"""Writes a model that has ops of two, holding one op's weights at a time if it is large."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

from opscope.readers.common.protobuf import text
from opscope.readers.formats.onnx.contents import is_external
from opscope.running.onnx import opsets
from opscope.running.onnx.cutting import LARGEST_IN_ONE_FILE, Parts, move_tensors_out, with_inner
from opscope.running.onnx.file import graphs_in, tensors_in
from opscope.running.splice import Conversion, Ref, Splice, Taken
from opscope.running.wiring import results
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_REBUILT = "node", "initializer", "sparse_initializer", "value_info", "input"


def write_splice(splice: Splice, old: Parts, new: Parts, path: Path) -> None:
    """Write a splice. It has external data if NEW has, or if it is too large for one file."""
    size = 0
    for is_old, parts in (True, old), (False, new):
        ops = [it.op for it in splice.steps if isinstance(it, Taken) and it.is_old == is_old]
        size += sum(map(parts.wiring.bytes_of, parts.wiring.literals(ops)))
    data_path = path.with_name(f"{path.name}.data")
    try:
        with ExitStack() as stack:
            is_apart = size > LARGEST_IN_ONE_FILE or any(
                map(is_external, tensors_in(new.file.proto))
            )
            data = stack.enter_context(data_path.open("wb")) if is_apart else None
            model = _Writer(old, new, data, data_path.name).model(splice)
        path.write_bytes(model.SerializeToString())
    except OSError as error:
        raise OpscopeError(
            f"{path.name}: cannot write ({error.strerror}); choose another place"
        ) from None


class _Names:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def fresh(self, name: str) -> str:
        choices = chain([name, f"{name}_restored"], (f"{name}_restored_{it}" for it in count(2)))
        found = next(it for it in choices if it not in self._taken)
        self._taken.add(found)
        return found


class _Writer:
    def __init__(self, old: Parts, new: Parts, data: BinaryIO | None, location: str) -> None:
        self._parts, self._data, self._location = {True: old, False: new}, data, location
        self._model = onnx.ModelProto()
        self._model.CopyFrom(source := new.file.proto)
        self._model.ir_version = max(source.ir_version, old.file.proto.ir_version, 4)
        for field in _REBUILT:
            self._model.graph.ClearField(field)
        new.file.fill(self._model)
        self._named: dict[Ref, str] = {}
        self._literal = cache(self._add_literal)

    def model(self, splice: Splice) -> onnx.ModelProto:
        new, graph = self._parts[False], self._model.graph
        self._reserve_names(splice)
        for step in splice.steps:
            (self._add_op if isinstance(step, Taken) else self._add_conversion)(step)  # type: ignore[arg-type]
        for output, ref in zip(graph.output, splice.outputs, strict=True):
            is_a_literal = text(output.name) in new.literals
            name = self._literal(False, text(output.name)) if is_a_literal else self._name(ref)
            if name != output.name:
                graph.node.append(helper.make_node("Identity", [name], [output.name]))
        stored = {it.name for it in graph.initializer}
        graph.input.extend(
            it
            for it in new.file.proto.graph.input
            if it.name in stored or text(it.name) not in new.literals
        )
        self._add_types()
        used = {
            (it.domain, it.op_type)
            for it in with_inner(
                [*graph.node, *(node for one in self._model.functions for node in one.node)]
            )
        }
        domains = {
            "",
            *(domain for domain, _ in used),
            *(it.domain for it in self._model.functions),
        }
        known = {it.domain for it in self._model.opset_import}
        theirs = self._parts[True].file.proto.opset_import
        self._model.opset_import.extend(it for it in theirs if it.domain in domains - known)
        return self._model

    def _reserve_names(self, splice: Splice) -> None:
        """Keep the names of all that is NEW's. What makes an output gets that output's name."""
        new = self._parts[False].wiring
        ours = [it.op for it in splice.steps if isinstance(it, Taken) and not it.is_old]
        ids = [*new.inputs, *(id for op in ours for id in results(op))]
        self._named = {Ref(False, id): new.name(id) for id in ids}
        for id, ref in zip(new.outputs, splice.outputs, strict=True):
            self._named.setdefault(ref, new.name(id))
        literals = self._parts[False].literals_read_by(ours)
        self._values = _Names([*self._named.values(), *map(new.name, new.outputs), *literals])
        self._ops, self._own_literals = _Names(op.name for op in ours), set(literals)

    def _name(self, ref: Ref) -> str:
        if ref not in self._named:
            self._named[ref] = self._values.fresh(self._parts[ref.is_old].wiring.name(ref.id))
        return self._named[ref]

    def _add_op(self, step: Taken) -> None:
        parts, wiring = self._parts[step.is_old], self._parts[step.is_old].wiring
        unmade = (it for it in step.operands.values() if it.is_old and it not in self._named)
        for id in (it.id for it in unmade if it.id in wiring.inputs):
            raise OpscopeError(
                f"NEW lacks the input {quoted(wiring.name(id))}, which OLD's ops need"
            )
        names = {wiring.name(id): self._name(ref) for id, ref in step.operands.items()}
        names |= {wiring.name(id): self._name(Ref(step.is_old, id)) for id in results(step.op)}
        names |= {it: self._literal(step.is_old, it) for it in parts.literals_read_by([step.op])}
        part = parts.shell([step.op])
        if step.is_old:
            part = opsets.converted(part, parts, step.op, self._model)
            added = [it.name for it in part.graph.initializer]
            added += (
                name
                for node in part.graph.node
                for name in node.output
                if name and name not in names
            )
            names |= {it: self._values.fresh(it) for it in added}
            for node in (it for it in part.graph.node if it.name):
                node.name = self._ops.fresh(node.name)
            self._add_functions(part)
        part.ClearField("functions")
        _rename(part.graph, names)
        self._append(part, parts)

    def _add_functions(self, part: onnx.ModelProto) -> None:
        known = {(it.domain, it.name, it.overload): it for it in self._model.functions}
        self._parts[True].file.fill(part)
        for function in part.functions:
            if (own := known.get((function.domain, function.name, function.overload))) is None:
                self._model.functions.append(function)
            elif own.node != function.node:
                raise OpscopeError(
                    f"the function {quoted(function.name)} differs in the two; inline it in both"
                )

    def _add_literal(self, is_old: bool, name: str) -> str:
        if is_old and self._is_in_both(name):
            return self._literal(False, name)
        own = self._values.fresh(name) if is_old else name
        part = onnx.ModelProto()
        self._parts[is_old].add_literal(part.graph, name)
        for node in part.graph.node if is_old else ():
            node.name = node.name and self._ops.fresh(node.name)
        _rename(part.graph, {name: own})
        self._append(part, self._parts[is_old])
        return own

    def _is_in_both(self, name: str) -> bool:
        old, new = self._parts[True], self._parts[False]
        a, b = old.tensor(name), new.tensor(name) if name in self._own_literals else None
        if a is None or b is None or (a.data_type, a.dims) != (b.data_type, b.dims):
            return False
        return np.array_equal(old.file.array(a), new.file.array(b))

    def _add_conversion(self, step: Conversion) -> None:
        source, result, (before, after) = (
            self._name(step.source),
            self._name(step.result),
            step.dtypes,
        )
        if step.scaling is None:
            node = helper.make_node(
                "Cast", [source], [result], to=helper.np_dtype_to_tensor_dtype(after)
            )
        else:
            real, integer = (after, before) if step.result.is_old else (before, after)
            names = [self._values.fresh(f"{result}_{it}") for it in ("scale", "zero_point")]
            numbers = np.array(step.scaling[0], real), np.array(step.scaling[1], integer)
            self._model.graph.initializer.extend(map(numpy_helper.from_array, numbers, names))
            op = "DequantizeLinear" if step.result.is_old else "QuantizeLinear"
            node = helper.make_node(op, [source, *names], [result])
        node.name = self._ops.fresh(f"{result}_{node.op_type}")
        self._model.graph.node.append(node)

    def _add_types(self) -> None:
        graph = self._model.graph
        declared = {it.name for it in (*graph.input, *graph.output)}
        for is_old, parts in self._parts.items():
            names = {
                parts.wiring.name(ref.id): name
                for ref, name in self._named.items()
                if ref.is_old == is_old
            }
            for info in parts.file.proto.graph.value_info:
                if (name := names.get(text(info.name))) and name not in declared:
                    graph.value_info.add(name=name, type=info.type)

    def _append(self, part: onnx.ModelProto, source: Parts) -> None:
        names = [it.name for it in part.graph.initializer]
        source.file.fill(part)
        for tensor, name in zip(part.graph.initializer, names, strict=True):
            tensor.name = name
        if self._data:
            move_tensors_out(part, self._data, self._location)
        graph = self._model.graph
        graph.node.extend(part.graph.node)
        graph.initializer.extend(part.graph.initializer)
        graph.sparse_initializer.extend(part.graph.sparse_initializer)


def _rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    for node in with_inner(graph.node):
        for listed in node.input, node.output:
            if any(names.get(it, it) != it for it in listed):
                listed[:] = [names.get(it, it) for it in listed]
    for output in (it for body in graphs_in(graph.node) for it in body.output):
        output.name = names.get(output.name, output.name)
    for tensor in *graph.initializer, *(it.values for it in graph.sparse_initializer):
        tensor.name = names.get(tensor.name, tensor.name)
