"""Faults that show only at some sizes, at some values or in one branch.

Each is planted in an export whose batch is open. Some first give both models the ops to be wrong.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks import verify_models

FAULTY = "the faulty op"


class Site(NamedTuple):
    """An op of a model, and its result in a run at batch 1."""

    place: int
    result: np.ndarray


class Planted(NamedTuple):
    old: onnx.ModelProto
    new: onnx.ModelProto
    op: str
    cause: str
    """A pattern for the right explanation."""


def sites(model: onnx.ModelProto, x: np.ndarray) -> list[Site]:
    """Return the ops that compute floats for each row of the batch."""
    watched = _copy(model)
    del watched.graph.output[:]
    watched.graph.output.extend(onnx.ValueInfoProto(name=it.output[0]) for it in model.graph.node)
    session = verify_models.session(watched)
    one, two = (session.run(None, {model.graph.input[0].name: it}) for it in (x[:1], x[:2]))
    return [
        Site(place, a)
        for place, (a, b) in enumerate(zip(one, two, strict=True))
        if isinstance(a, np.ndarray) and a.dtype == np.float32 and a.ndim > 1
        if (a.shape[0], b.shape[0]) == (1, 2) and a.shape[-1] > 1 and 0 < np.ptp(a) < 100
        if not np.array_equal(b[0], b[1])
    ]


def _baked_size(model: onnx.ModelProto, site: Site, _: random.Random) -> Planted | None:
    if model.graph.node[site.place].op_type != "Reshape":
        return None
    new = _copy(model)
    node = new.graph.node[site.place]
    node.input[1] = _constant(new, "baked shape", np.int64(site.result.shape))
    return Planted(model, new, node.name, "baked")


def _mixed_batch(model: onnx.ModelProto, site: Site, _: random.Random) -> Planted:
    def centred(axes: list[int]) -> onnx.ModelProto:
        return _followed_by(
            model,
            site,
            lambda it, x, y: [
                helper.make_node(
                    "ReduceMean", [x, _constant(it, "along", np.int64(axes))], ["its mean"], FAULTY
                ),
                helper.make_node("Sub", [x, "its mean"], [y], "centred"),
            ],
        )

    return Planted(centred([-1]), centred([0, -1]), FAULTY, "axes")


def _bound(model: onnx.ModelProto, site: Site, chance: random.Random) -> Planted:
    bound = float(np.ceil(np.abs(site.result).max() * chance.choice([3, 10, 30])))

    def clipped(*bounds: float) -> onnx.ModelProto:
        def ops(it: onnx.ModelProto, x: str, y: str) -> list[onnx.NodeProto]:
            given = [_constant(it, f"bound {at}", np.float32(n)) for at, n in enumerate(bounds)]
            return [helper.make_node("Clip", [x, *given], [y], FAULTY)]

        return _followed_by(model, site, ops)

    new = clipped(-bound, bound * 2) if chance.random() < 0.5 else clipped(-bound)
    return Planted(clipped(-bound, bound), new, FAULTY, "upper bound")


def _branch(model: onnx.ModelProto, site: Site, chance: random.Random) -> Planted:
    def branch(op: str, x: str) -> onnx.GraphProto:
        made = helper.make_tensor_value_info(f"{op} of it", onnx.TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op, [x], [made.name])], op, [], [made])

    def guarded(rare: str) -> onnx.ModelProto:
        def ops(it: onnx.ModelProto, x: str, y: str) -> list[onnx.NodeProto]:
            bodies = {"then_branch": branch(rare, x), "else_branch": branch("Identity", x)}
            return [
                helper.make_node("ReduceMax", [x], ["largest"], "largest", keepdims=0),
                helper.make_node(
                    "Greater",
                    ["largest", _constant(it, "limit", np.float32(1e4))],
                    ["is large"],
                    "test",
                ),
                helper.make_node("If", ["is large"], [y], FAULTY, **bodies),
            ]

        return _followed_by(model, site, ops)

    wrong = chance.choice(["Sigmoid", "Softsign", "Erf"])
    return Planted(guarded("Tanh"), guarded(wrong), FAULTY, f"Tanh became {wrong}")


def _followed_by(
    model: onnx.ModelProto,
    site: Site,
    ops: Callable[[onnx.ModelProto, str, str], list[onnx.NodeProto]],
) -> onnx.ModelProto:
    copy = _copy(model)
    node = copy.graph.node[site.place]
    result, node.output[0] = node.output[0], "before the new ops"
    for at, added in enumerate(ops(copy, node.output[0], result), site.place + 1):
        copy.graph.node.insert(at, added)
    return copy


def _constant(model: onnx.ModelProto, name: str, array: np.ndarray) -> str:
    model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return name


def _copy(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.ModelProto.FromString(model.SerializeToString())


FAULTS = {
    "a size that is baked in": _baked_size,
    "a mean over the batch": _mixed_batch,
    "a bound that is rarely reached": _bound,
    "a branch that is rarely taken": _branch,
}
