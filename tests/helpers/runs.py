"""Models with long runs of equal blocks, and a way to draw them without abridging."""

from contextlib import contextmanager
from unittest.mock import patch

from benchmarks import generate
from benchmarks.transformer_hlo import transformer_hlo
from opscope import Builder, TensorType
from opscope.scene import pipeline

X = TensorType("float32", (2, 8))


@contextmanager
def unabridged():
    with patch.object(pipeline, "abridge", lambda model, seams: (model, [])):
        yield


@contextmanager
def omitted_blocks():
    """Gives a list, which gets the number of blocks in each gap of the last scene."""
    found, run = [], pipeline._run

    def noting(draft, steps):
        found[:] = [filling.gap.blocks for filling in draft.fillings]
        return run(draft, steps)

    with patch.object(pipeline, "_run", noting):
        yield found


def stack(layers=50, *, scoped=True, cached=False, calls=False, split=0, edit=lambda *_: None):
    """Return layers of 26 ops. `edit` may change the arguments of an op, by its layer and place."""
    graph = Builder()
    x, mask = graph.input("x", X), graph.input("mask", X)
    shared = graph.function("helper") if calls else None
    if shared:
        shared.output(shared.op("tanh", [shared.input("t", X)], type=X))
    for layer in range(layers):
        outer = f"stack{int(layer >= split)}/" if split else ""
        start, place = x, iter(range(26))

        def op(kind, operands, inner="", layer=layer, outer=outer, place=place, **more):
            at = next(place)
            scope = f"{outer}layers.{layer}/{inner}" if scoped else None
            given = {"op": kind, "operands": operands, "type": X, "scope": scope} | more
            edit(layer, at, given)
            return graph.op(**given, name=f"{kind}_{layer}_{at}", results=f"v_{layer}_{at}")

        for part in range(5):
            weight = graph.weight(f"w{layer}.{part}", TensorType("float32", (8, 8)))
            x = op("matmul", [x, op("transpose", [weight], f"p{part}")], f"p{part}")
            x = op("mul", [x, graph.constant(f"c{layer}.{part}", 0.5 + part)], f"p{part}")
            x = op("leaky_relu", [x], f"p{part}", attributes={"alpha": 0.1})
            x = op("add", [x, mask])
            if cached and not part:
                graph.output(x)
                x = graph.op("add", [x, graph.input(f"past.{layer}", X)], type=X)
        if shared:
            own = graph.function(f"fused.{layer}")
            own.output(own.op("exp", [own.op("neg", [own.input("t", X)], type=X)], type=X))
            x = graph.op("call", [x], type=X, bodies={"callee": own})
            x = graph.op("call", [x], type=X, bodies={"callee": shared})
        x = op("add", [x, start])
        if split and layer in (split - 1, layers - 1):
            x = graph.op("softmax", [x], type=X, scope=f"between{layer}")
    graph.output(graph.op("softmax", [x], type=X))
    return graph


MODELS = {
    "scoped": stack,
    "without scopes": lambda: stack(scoped=False),
    "with calls": lambda: stack(calls=True),
    "two stacks": lambda: stack(100, split=45),
    "llama": lambda: generate.llama(8000).SerializeToString(),
    "hlo": lambda: transformer_hlo(2400),
}
