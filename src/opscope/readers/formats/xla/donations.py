"""Which inputs a program may overwrite with its results."""

import re
from collections.abc import Iterator

from opscope.ir import Model
from opscope.ir.kinds import Kind

_ALIAS = re.compile(r"\{(\d{0,9})\}: \((\d{1,9}), \{\}")


def donations(model: Model) -> Iterator[tuple[int, int]]:
    """Yield each donated input, with the result that gets its memory."""
    inputs, results = [model.values[id] for id in model.main.inputs], _results(model)
    stated = _ALIAS.findall(str(dict(model.main.details).get("input_output_alias", "")))
    places = {int(given): int(made or 0) for made, given in stated}
    for at, value in enumerate(inputs):
        details = dict(value.details)
        if type(made := details.get("tf.aliasing_output")) is int:
            places[at] = made
        elif details.get("jax.buffer_donor"):  # XLA will choose among the results of its size
            form = _form(model, value.id)
            alike = (n for n, id in enumerate(results) if _form(model, id) == form)
            places[at] = next((n for n in alike if n not in places.values()), len(results))
    for given, made in places.items():
        if given < len(inputs) and 0 <= made < len(results):
            yield inputs[given].id, results[made]


def _results(model: Model) -> list[int]:
    outputs = model.main.outputs
    maker = model.values[outputs[0]].producer if len(outputs) == 1 else None
    if maker is not None and model.nodes[maker].meaning.kind is Kind.TUPLE:
        return [id for id in model.nodes[maker].operands if id is not None]
    return outputs


def _form(model: Model, id: int) -> object:
    return [getattr(model.values[id].type, it, None) for it in ("dtype", "shape")]
