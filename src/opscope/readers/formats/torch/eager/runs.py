"""The model of one call of a program, or of one block of the user's code."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch

from opscope.ir.model import FREED, GRADIENT
from opscope.readers.formats.torch import internals
from opscope.readers.formats.torch.eager import distributed, nests, owners, results
from opscope.readers.formats.torch.eager.assembly import Assembly, Run
from opscope.readers.formats.torch.eager.results import Output, Results
from opscope.readers.formats.torch.eager.state import Undo
from opscope.readers.formats.torch.eager.values import Hook, Seen
from opscope.readers.formats.torch.eager.watching import Watcher
from opscope.readers.input.source import Hashing
from opscope.support import collector
from opscope.support.errors import OpscopeError

_Tensors = list[tuple[str, torch.Tensor]]
Seeds = Callable[[Sequence[torch.Tensor]], list[torch.Tensor]]


def of_call(
    program: Callable[..., Any],
    name: str,
    arguments: nests.Arguments,
    *,
    backward: bool = False,
    hashing: Hashing = "constants",
    hook: Hook | None = None,
    with_arguments: bool = False,
    seeds: Seeds | None = None,
) -> Run:
    """Run a program, and leave all that it can reach, and the random states, as they were.

    Args:
        with_arguments: Whether what the call leaves in its arguments is among its outputs.
        seeds: Makes the gradients that the backward pass starts with. Without it they are inputs.
    """
    run = partial(
        _run,
        program,
        name,
        backward=backward,
        hashing=hashing,
        hook=hook,
        with_arguments=with_arguments,
        seeds=seeds,
    )

    def with_autograd_if_needed(given: nests.Arguments) -> Run:
        try:
            return run(given, with_autograd=backward)
        except RuntimeError as error:
            # It takes gradients of its own, or DTensor knows only the ops that autograd makes.
            if backward or not ("grad" in str(error) or "DTensor" in str(error)):
                raise
        return run(given, with_autograd=True)

    try:
        return with_autograd_if_needed(arguments)
    except RuntimeError as error:
        if "meta" not in str(error):
            raise
    # Libraries skip their checks of values for fake tensors, but not for meta ones.
    fake_of = internals.new_fake_mode().from_tensor
    return with_autograd_if_needed(
        internals.pytree().tree_map_only(torch.Tensor, fake_of, arguments)
    )


def _run(
    program: Callable[..., Any],
    name: str,
    arguments: nests.Arguments,
    *,
    with_autograd: bool,
    backward: bool,
    hashing: Hashing,
    hook: Hook | None,
    with_arguments: bool,
    seeds: Seeds | None,
) -> Run:
    args, kwargs = arguments = nests.told_apart(arguments)
    named = nests.by_name(program, arguments)
    variables = owners.variables_of(program) | owners.modules_among(named)
    gradients: list[tuple[torch.Tensor, Seen]] = []
    with Undo(trains=with_autograd) as undo:
        undo.keep(program)
        undo.keep_arguments(arguments)
        given, placed = nests.tensors_in(named), nests.by_place(arguments)
        undo.enter_context(internals.fake_mode_of([it for _, it in given]) or nullcontext())
        watcher = Watcher(undo, _run.__code__, hook)
        inputs = [(path, watcher.value_of(it)) for path, it in given]
        before = {path: watcher.value_of(it) for path, it in nests.tensors_in(placed)}
        with (
            torch.enable_grad() if backward else nullcontext(),
            nullcontext() if with_autograd else internals.without_autograd(),
            watcher.watching(),
        ):
            result = program(*args, **kwargs)
        returned = results.of_call(result, watcher)
        for leaf in (it for it in _leaves(watcher) if it.is_leaf and not backward):
            watcher.values.note_kept(leaf.grad, GRADIENT)
        after = ((path, watcher.value_of(it)) for path, it in nests.tensors_in(placed))
        changed = {
            path: seen
            for path, seen in (after if with_arguments else ())
            if seen is not before.get(path) or seen.storage in watcher.values.written
        }
        returned.outputs.extend(changed.items())
        if backward:
            starts, gradients = _differentiate(watcher, result, seeds)
            inputs += () if seeds else starts
    if not (watcher.ops or any(isinstance(it, Seen) for _, it in returned.outputs)):
        raise OpscopeError(f"{name} ran no PyTorch op and returned no tensor")
    with collector.paused():
        assembly = Assembly(name, watcher, variables | dict(given), hashing)
        leaves: dict[str, torch.Tensor | str] = {}
        places = {id(it): place for place, it in nests.tensors_in(placed)}
        for leaf, gradient in gradients:
            path = f"{assembly.name_of(leaf) or 'parameter'}.grad"
            path = f"parameter_{len(leaves)}.grad" if path in leaves else path
            returned.outputs.append((path, gradient))
            leaves[path] = places.get(id(leaf), leaf)
        outputs = [
            Output(path, path in returned.hidden or path in changed, path in changed)
            for path, it in returned.outputs
            if it is not None
        ]
        return assembly.run(inputs, returned)._replace(
            outputs=outputs, untaken=watcher.untaken, leaves=leaves
        )


def untraced(
    program: Callable[..., Any],
    arguments: nests.Arguments,
    written: list[torch.Tensor],
    keep: Callable[[Any], Any],
    leaves: Mapping[str, torch.Tensor | str] = {},
    seeds: Seeds | None = None,
) -> dict[str, Any]:
    """Return what to `keep` of the results and the arguments after a plain call, by path.

    All is put back as after a trace, given the tensors that a trace found to be `written`.
    With `seeds`, the gradients of the `leaves` are results too.
    """
    args, kwargs = arguments = nests.told_apart(arguments) if seeds else arguments
    with Undo(trains=bool(seeds)) as undo, torch.set_grad_enabled(bool(seeds)):
        undo.keep(program)
        undo.keep_arguments(arguments)
        placed = nests.by_place(arguments)
        buffers = program.buffers() if isinstance(program, torch.nn.Module) else ()
        for tensor in (*written, *buffers, *(it for _, it in nests.tensors_in(placed))):
            undo.keep_contents(tensor)
        given = dict(nests.tensors_in(placed))
        tensors = [given[it] if isinstance(it, str) else it for it in leaves.values()]
        undo.keep(*tensors)
        result = program(*args, **kwargs)
        found = results.by_path(result) | dict(nests.tensors_in(placed))
        if seeds:
            outputs = [it for _, it in _roots(result)]
            gradients = _gradients(outputs, seeds(outputs), tensors)
            for path, leaf, it in zip(leaves, tensors, gradients, strict=True):
                found[path] = torch.zeros_like(leaf) if it is None else it
        return {path: keep(it) for path, it in found.items() if it is not None}


def _differentiate(
    watcher: Watcher, result: object, seeds: Seeds | None
) -> tuple[list[tuple[str, Seen]], list[tuple[torch.Tensor, Seen]]]:
    """Run the backward pass, and return its first gradients by name, and each leaf with its own."""
    paths, outputs = zip(*_roots(result), strict=True)
    starts = seeds(outputs) if seeds else [torch.ones_like(it) for it in outputs]
    named = [
        (f"{results.name_of(path)}.grad", watcher.value_of(it))
        for path, it in zip(paths, starts, strict=True)
    ]
    leaves = _leaves(watcher)
    pairs = zip(leaves, _gradients(outputs, starts, leaves, watcher.watching), strict=True)
    return named, [(leaf, watcher.value_of(it)) for leaf, it in pairs if it is not None]


def _roots(result: object) -> _Tensors:
    """Return what the backward pass starts from: the loss if there is one, or else every output."""
    roots = [(path, it) for path, it in nests.tensors_in({"": result}) if it.requires_grad]
    if not roots:
        raise OpscopeError(
            "backward=True needs an output that requires a gradient; "
            "call requires_grad_() on the model or on an input"
        )
    return [(path, it) for path, it in roots if path == "loss"] or roots


def _gradients(
    outputs: Sequence[torch.Tensor],
    starts: list[torch.Tensor],
    leaves: list[torch.Tensor],
    watching: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Sequence[torch.Tensor | None]:
    if not all(leaf.is_leaf for leaf in leaves):  # `backward` would go on into the user's own graph
        with watching():
            return list(torch.autograd.grad(outputs, leaves, starts, allow_unused=True))
    for leaf in leaves:
        leaf.grad = None
    with watching():
        torch.autograd.backward(outputs, starts)  # unlike `grad`, it runs DDP's and FSDP's hooks
    return [leaf.grad for leaf in leaves]


def _leaves(watcher: Watcher) -> list[torch.Tensor]:
    """Return the tensors from outside that require a gradient, and the shards behind those."""
    found = [seen.outside for seen in watcher.values.all.values() if seen.outside is not None]
    for stack in watcher.places.called.values():
        found += (it[2] for it in distributed.shards_in(stack[0]) if len(stack) == 1)
    return list({id(it): it for it in found if it.requires_grad}.values())


@contextmanager
def of_block(deliver: Callable[[Run], None], hook: Hook | None = None) -> Iterator[None]:
    """Watch a block, whose effects stay. If it fails, the model has the ops up to there."""
    watcher, frame = Watcher(hook=hook), owners.users_frame()
    before = owners.variables_in(frame)
    try:
        with watcher.watching():
            yield
    finally:
        after = owners.variables_in(frame)
        # A variable that the block rebinds still names the tensor that came in.
        variables = after | before | owners.modules_among(after)
        assembly = Assembly("trace", watcher, variables, "constants")
        deliver(assembly.run(None, Results(_left_by_block(watcher, assembly, after), {})))


def _left_by_block(
    watcher: Watcher, assembly: Assembly, variables: dict[str, Any]
) -> list[tuple[str, Seen]]:
    """Return a block's results: those that nothing reads, those in variables, and gradients."""
    read = {key for ran in watcher.ops for key in ran.call.operands}
    left: dict[Seen, str] = {}
    for ran in watcher.ops:
        made = [seen for seen in ran.results if seen]
        if made and ran.call.operands and not watcher.catalog.always_writes(ran.call.op):
            left |= {} if any(seen.key in read for seen in made) else {made[0]: ""}
    leaves = (it for it in _leaves(watcher) if it.is_leaf)
    gradients = {f"{assembly.name_of(it)}.grad": it.grad for it in leaves}
    for name, tensor in (variables | gradients).items():
        seen = watcher.values.known(tensor) if issubclass(type(tensor), torch.Tensor) else None
        if seen and seen.outside is None:
            left[seen] = name
    for seen in (it for it in left if internals.is_freed(it.storage)):
        seen.placement = seen.placement | dict([FREED])
    return [(name, seen) for seen, name in left.items()]
