"""The trials of one model or two, and the tensors that each model gets in them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, Self

from opscope.ir import Model, TensorType, Value
from opscope.running.inputs import feeds, trials
from opscope.running.inputs.feeds import Feeds, Sample, fitted, sizes_text
from opscope.running.inputs.samples import DataSet, data_set
from opscope.running.inputs.trials import Plan, Recipe
from opscope.running.locating.bounds import stated_bounds
from opscope.running.locating.hints import paired
from opscope.running.precisions import quantizes
from opscope.running.runnable import Given, Runnable
from opscope.running.tensors import Array
from opscope.shapes.pinning import open_sizes, unnamed_sizes
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted, some

_WIDEST = 100.0


Inputs = tuple[dict[int, Array], dict[int, Array]]
"""Those of the old and of the new model."""


class Fed(NamedTuple):
    """One sample, as each model takes it."""

    name: str
    inputs: Sequence[dict[int, Array]]
    sizes: dict[str, int]
    recipe: Recipe
    sample: Sample | None = None
    """What the user gave, if it is not made up."""

    @property
    def is_given(self) -> bool:
        return self.sample is not None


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
    samples: DataSet | None = None
    """The user's samples, if there are several. The plan is for one of them."""
    dims: Mapping[str, int] = field(default_factory=dict)
    """The sizes that all trials keep."""
    is_of_args: bool = True
    """Whether what is given are the args that a live side has."""

    def feeds(self, recipe: Recipe) -> Feeds:
        return recipe.feeds(self.model) if self.model else Feeds({**recipe.given})

    def inputs(self, number: int, side: Runnable, recipe: Recipe, made: Feeds) -> dict[int, Array]:
        """Return the inputs of the first or the second side."""
        own = dict(side.own_inputs or {})
        if side.own_inputs is not None and recipe.is_as_given and self.is_of_args:
            return own
        if not self.model:
            return _in_place_of(own, side, made.arrays)
        given = {id: made.arrays[name] for id, name in self.names[number].items()}
        if side.is_live:
            return own | {id: it.astype(own[id].dtype) for id, it in given.items()}
        values = (side.declared or side.wiring.model).values
        return {id: fitted(it, values[id], side.name) for id, it in given.items()}

    def of_sample(self, sample: Sample) -> Self:
        """Return the trials that start with this sample."""
        if not (model := self.model):
            plan = [[Recipe({}, given=sample, is_as_given=True)]]
            return replace(self, plan=plan, origin=f"inputs from {sample.name}", is_of_args=False)
        arrays = feeds.given_arrays(model, sample)
        known = feeds.known_sizes(model, arrays, self.dims)
        plan = trials.for_given_inputs(model, arrays, known, self.dims)
        origin = feeds.origin_of(model, sample, arrays)
        return replace(self, plan=plan, origin=origin, is_of_args=False)

    def each_sample(self, sides: Sequence[Runnable]) -> Iterator[Fed]:
        """Yield the user's samples, or else those of the made-up trials."""
        for sample in self.samples or ():
            feeding = self.of_sample(sample)
            yield feeding._fed(sides, feeding.plan[0][0], sample.name)._replace(sample=sample)
        if not self.samples and (recipe := self.plan[0][0]).is_as_given:
            sample = Sample(self.origin.removeprefix("inputs from "), recipe.given)
            yield self._fed(sides, recipe, sample.name)._replace(sample=sample)
        elif not self.samples:
            for number, recipes in enumerate(self.plan, 1):
                yield self._fed(sides, recipes[0], f"trial {number}")

    def progress(self, number: int) -> str:
        return self.samples.progress(number) if self.samples else f"trial {number}"

    def origin_of(self, count: int) -> str:
        """Return where all the samples come from, in words."""
        if not self.samples:
            return self.origin
        _, joint, made_up = self.origin.partition(" and seeded ")
        return self.samples.origin(count) + joint + made_up

    def _fed(self, sides: Sequence[Runnable], recipe: Recipe, name: str) -> Fed:
        made = self.feeds(recipe)
        inputs = [self.inputs(number, side, recipe, made) for number, side in enumerate(sides)]
        return Fed(name, inputs, dict(made.dims), recipe)


def feeding_of(sides: list[Runnable], given: Given) -> Feeding:
    """Return the trials for these sides, of which the first is the old one."""
    live = next((side for side in sides if side.is_live), None)
    if live and given.dims:
        raise OpscopeError("a live program runs on its args; leave out dims")
    files = [side for side in sides if not side.is_live]
    lead = next(iter(files), None) or next((it for it in sides if _declares(it)), None)
    found = Feeding([[Recipe({}, is_as_given=True)]], given.origin)
    if lead and (model := lead.declared):
        names = [_names(side, lead, model) for side in sides]
        fixed = _fixed_by_others(sides, names, lead, model)
        found.model, found.names, found.dims = model, names, fixed | {**(given.dims or {})}
        found.narrowed = sizes_text(fixed) if lead is sides[0] else ""
        if live:
            its_names, own = names[sides.index(live)], live.own_inputs or {}
            if lacking := {it.name for it in _inputs(model)} - {*its_names.values()}:
                raise _lone_input(lead, min(lacking), live)
            args = Sample("the arguments", {name: own[id] for id, name in its_names.items()})
            found.plan = found.of_sample(args).plan
        elif _tensors(given) is None:
            known = feeds.known_sizes(model, {}, found.dims)
            found.plan = trials.for_made_up_inputs(model, known, _spread(sides))
            found.origin = feeds.origin_of(model, None, {})
    if samples := data_set(given.inputs if live else _tensors(given)):
        samples.cut_for(found.model, found.dims)
        first, *more = islice(samples, 2)
        found = replace(found.of_sample(first), samples=samples if more else None)
    return found


def first_inputs(side: Runnable, given: Given) -> tuple[dict[int, Array], str]:
    """Return the inputs of a single run, at the usual sizes or of the first sample."""
    if side.own_inputs is not None:
        if given.inputs is not None or given.dims:
            raise OpscopeError("a live program runs on its args; leave out inputs and dims")
        return dict(side.own_inputs), given.origin
    model, first = side.declared or side.wiring.model, None
    if samples := data_set(_tensors(given)):
        samples.cut_for(model, given.dims)
        first = next(iter(samples))
    made = feeds.feeds_for(model, first, given.dims)
    return dict(zip(side.wiring.inputs, made.arrays.values(), strict=True)), made.origin


def _tensors(given: Given) -> object:
    if given.inputs is not None or not (given.args or given.kwargs):
        return given.inputs
    return {f"arr_{at}": it for at, it in enumerate(given.args or ())} | {**(given.kwargs or {})}


def _in_place_of(
    own: dict[int, Array], side: Runnable, arrays: Mapping[str, Array]
) -> dict[int, Array]:
    """Return a live program's inputs with a sample's tensors, which go by name or by place."""
    inputs = feeds.inputs_by_key(side.wiring.model)
    if unknown := [key for key in arrays if key not in inputs]:
        names = [it.name for it in _inputs(side.wiring.model)]
        raise OpscopeError(f"{some(unknown)} is no input of {side.name}; it takes {some(names, 8)}")
    return own | {
        inputs[key].id: it.astype(own[inputs[key].id].dtype) for key, it in arrays.items()
    }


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
