"""The trials of one model or two, and the tensors that each model gets in them."""

from dataclasses import dataclass, field

from opscope.ir import Model, TensorType, Value
from opscope.running.inputs import feeds, trials
from opscope.running.inputs.feeds import Feeds, fitted, sizes_text
from opscope.running.inputs.trials import Plan, Recipe
from opscope.running.locating.bounds import stated_bounds
from opscope.running.locating.hints import paired
from opscope.running.locating.precisions import quantizes
from opscope.running.runtime import Given, Runnable
from opscope.running.tensors import Array
from opscope.shapes.pinning import open_sizes, unnamed_sizes
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_WIDEST = 100.0


@dataclass
class Feeding:
    plan: Plan
    origin: str
    """Where the inputs come from, in words."""
    model: Model | None = None
    """The model whose inputs the recipes are for."""
    names: list[dict[int, str]] = field(default_factory=list)
    """For each side, the name under which each of its inputs is in the feeds."""
    narrowed: str = ""
    """The sizes that only the old model leaves open, in words."""

    def feeds(self, recipe: Recipe) -> Feeds:
        return recipe.feeds(self.model) if self.model else Feeds({})

    def inputs(self, number: int, side: Runnable, recipe: Recipe, made: Feeds) -> dict[int, Array]:
        """Return the inputs of the first or the second side."""
        own, values = dict(side.own_inputs or {}), side.wiring.model.values
        if side.own_inputs is not None and recipe.is_as_given:
            return own
        given = {id: made.arrays[name] for id, name in self.names[number].items()}
        if side.is_live:
            return own | {id: it.astype(own[id].dtype) for id, it in given.items()}
        return {id: fitted(it, values[id], side.name) for id, it in given.items()}


def feeding_of(sides: list[Runnable], given: Given) -> Feeding:
    """Return the trials for these sides, of which the first is the old one."""
    live = next((side for side in sides if side.is_live), None)
    if live and (given.inputs is not None or given.dims):
        raise OpscopeError("a live program runs on its args; leave out inputs and dims")
    files = [side for side in sides if not side.is_live]
    lead = next(iter(files), None) or next((it for it in sides if _declares(it)), None)
    if lead is None or (model := lead.declared) is None:
        return Feeding([[Recipe({}, is_as_given=True)]], given.origin)
    names = [_names(side, lead, model) for side in sides]
    fixed = _fixed_by_others(sides, names, lead, model)
    if live:
        its_names, own = names[sides.index(live)], live.own_inputs or {}
        if lacking := {it.name for it in _inputs(model)} - {*its_names.values()}:
            raise _lone_input(lead, min(lacking), live)
        arrays = feeds.given_arrays(model, {name: own[id] for id, name in its_names.items()})
        origin = given.origin
    else:
        arrays = feeds.given_arrays(model, tensors := _tensors(given))
        origin = feeds.origin_of(model, tensors, arrays)
    dims = fixed | {**(given.dims or {})}
    known = dims | feeds.known_sizes(model, arrays, given.dims)
    if arrays or live:
        plan = trials.for_given_inputs(model, arrays, known, dims)
    else:
        plan = trials.for_made_up_inputs(model, known, _spread(sides))
    return Feeding(plan, origin, model, names, sizes_text(fixed) if lead is sides[0] else "")


def first_inputs(side: Runnable, given: Given) -> tuple[dict[int, Array], str]:
    """Return the inputs of a single run at the usual sizes, and where they came from."""
    if side.own_inputs is not None:
        return dict(side.own_inputs), feeding_of([side], given).origin
    made = feeds.feeds_for(side.wiring.model, _tensors(given), given.dims)
    return dict(zip(side.wiring.inputs, made.arrays.values(), strict=True)), made.origin


def _tensors(given: Given) -> feeds.GivenInputs:
    if given.inputs is not None or not (given.args or given.kwargs):
        return given.inputs
    return {f"arr_{at}": it for at, it in enumerate(given.args or ())} | {**(given.kwargs or {})}


def _inputs(model: Model) -> list[Value]:
    return [model.values[id] for id in model.main.inputs]


def _declares(side: Runnable) -> bool:
    model = side.declared
    return bool(model and open_sizes(model) and len(model.main.inputs) == len(side.wiring.inputs))


def _names(side: Runnable, lead: Runnable, model: Model) -> dict[int, str]:
    named = dict(zip(lead.wiring.inputs, (it.name for it in _inputs(model)), strict=True))
    pairs = dict(paired(lead.wiring, lead.wiring.inputs, side.wiring, side.wiring.inputs))
    if side.is_live:  # an exporter leaves out what is unused, so pair from the file's side
        pairs = {
            b: a
            for a, b in paired(side.wiring, side.wiring.inputs, lead.wiring, lead.wiring.inputs)
        }
    elif lone := [id for id in side.wiring.inputs if id not in pairs]:
        raise _lone_input(side, side.wiring.name(lone[0]), lead)
    return {id: named[theirs] for id, theirs in pairs.items()}


def _lone_input(side: Runnable, name: str, other: Runnable) -> OpscopeError:
    return OpscopeError(
        f"{side.name}: takes {quoted(name)}, which {other.name} does not, "
        "so the two cannot run on the same inputs"
    )


def _fixed_by_others(
    sides: list[Runnable], names: list[dict[int, str]], lead: Runnable, model: Model
) -> dict[str, int]:
    """Return the numbers that another side has for sizes that are open in the lead."""
    fixed, by_name = {}, {it.name: it for it in _inputs(model)}
    for side, its_names in zip(sides, names, strict=True):
        declared = side.declared if side is not lead else None
        if declared is None or len(declared.main.inputs) != len(side.wiring.inputs):
            continue
        for id, value in zip(side.wiring.inputs, _inputs(declared), strict=True):
            match by_name.get(its_names.get(id, "")), value.type:
                case own, TensorType(shape=[*sizes]) if own and isinstance(own.type, TensorType):
                    unnamed = unnamed_sizes(own)
                    for axis, (dim, size) in enumerate(
                        zip(own.type.shape or (), sizes, strict=False)
                    ):
                        name = unnamed.get(axis, dim)
                        if isinstance(name, str) and isinstance(size, int) and size > 0:
                            fixed[name] = size
    return fixed


def _spread(sides: list[Runnable]) -> float:
    """Return how wide floats must be to reach the models' bounds. A quantized one is calibrated."""
    wirings = [side.wiring for side in sides]
    if any(
        it.kind(op).category == "quantization" and quantizes(it, op)
        for it in wirings
        for op in it.ops
    ):
        return 1.0
    bounds = (
        abs(bound) for it in wirings for op in it.ops for bound in stated_bounds(it.model, op)
    )
    return min(max(1.0, 2 * max((it for it in bounds if it < float("inf")), default=0)), _WIDEST)
