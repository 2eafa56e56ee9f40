"""Hooks into `torch.compile`, which has no public way to watch its passes.

Inductor works in stages, and runs nearly every pass under a `GraphTransformObserver`. A
graph goes through the first two whole; then its forward and backward halves part.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial, wraps
from itertools import chain
from pathlib import Path
from typing import Any
from unittest.mock import patch

import msgspec
from torch import fx

from opscope.ir import Model, Value
from opscope.readers.formats.torch.compiled import events, kernels, provenance
from opscope.readers.formats.torch.fx import convert
from opscope.readers.formats.torch.internals import private
from opscope.readers.input import compiles
from opscope.recording.folders import GraphFolder
from opscope.recording.kept import KeptGraph, real_tensors
from opscope.recording.listening import listening
from opscope.recording.naming import name_of
from opscope.support import files

Guard = Callable[[str], AbstractContextManager[None]]

_FIRST_OF_A_HALF = "view_to_reshape"
_OBSERVER = "torch.fx.passes.graph_transform_observer:GraphTransformObserver"

# For each stage: the function that runs it, and the step that leads up to it, if one does.
_STAGES = {
    "pre_grad": ("_recursive_pre_grad_passes", "dynamo"),
    "joint": ("_recursive_joint_graph_passes", "aot_autograd"),
    _FIRST_OF_A_HALF: ("view_to_reshape", "partition"),
    "post_grad": ("_recursive_post_grad_passes", ""),
}

# On a hit in a cache no pass runs, and only with provenance does Inductor list each kernel's ops.
_SETTINGS: dict[str, dict[str, object]] = {
    "torch._inductor.config": {
        "fx_graph_cache": False,
        "fx_graph_remote_cache": False,
        "trace.provenance_tracking_level": 1,
    },
    "torch._functorch.config": {
        "enable_autograd_cache": False,
        "enable_remote_autograd_cache": False,
    },
}


@contextmanager
def watching(
    run_folder: Callable[[], Path], guarded: Guard, kept: dict[Path, KeptGraph]
) -> Iterator[None]:
    """Dump the graph after each of Inductor's passes, in any thread, until the block ends.

    Each graph is also `kept`, by the path of its dump.
    """
    hooks = _Hooks(run_folder, guarded, kept)
    with ExitStack() as stack:

        def wrap(owner: str, name: str, hook: Callable[..., Any]) -> None:
            original = private(f"{owner}{'.' if ':' in owner else ':'}{name}")
            wrapper = wraps(original)(lambda *args, **kwargs: hook(original, *args, **kwargs))
            stack.enter_context(patch.object(private(owner), name, wrapper))

        for stage, (function, _) in _STAGES.items():
            wrap("torch._inductor.compile_fx", function, partial(hooks.run_stage, stage))
        wrap("torch._dynamo.output_graph:OutputGraph", "_call_user_compiler", hooks.hand_over)
        wrap("torch._dynamo.backends.debugging", "boxed_nop", hooks.run_eagerly)
        wrap(_OBSERVER, "apply_gm_pass", hooks.apply_pass)
        wrap(_OBSERVER, "apply_graph_pass", hooks.apply_pass)
        wrap(_OBSERVER, "__enter__", hooks.enter_pass)
        wrap(_OBSERVER, "__exit__", hooks.exit_pass)

        for module, values in _SETTINGS.items():
            stack.enter_context((settings := private(module)).patch(values))
            for (
                name,
                value,
            ) in values.items():  # `patch` holds in this thread, a forced value in all
                stack.enter_context(patch.object(settings._config[name], "env_value_force", value))
        # While that id is unset, as in a late backward pass, Inductor lists no kernel's ops.
        stack.enter_context(
            patch.object(private("torch._inductor.debug"), "_pre_grad_graph_id", -1)
        )
        stack.enter_context(listening(private("torch._logging._internal:trace_log"), hooks.hear))
        private("torch._dynamo:reset_code_caches")()
        yield


@dataclass
class _Compile:
    """One graph that Dynamo captured."""

    folder: GraphFolder
    real_inputs: list[Any]
    backward: GraphFolder | None = None

    shared_dumps: int = 0
    """How many dumps there were before the halves parted."""

    is_handed_over: bool = False
    """Whether Dynamo has given it to a backend, of which no stage has run yet."""

    placeholders: list[Value] = field(default_factory=list)
    traced: int | None = None
    """The `id` of the graph that AOTAutograd traced, whose ops are the later ones' origins."""

    last: tuple[GraphFolder, Model] | None = None
    """The graph for which Inductor is writing kernels, and where its dumps go."""
    output_code: str = ""

    def model_of(self, graph: fx.Graph) -> Model:
        model = convert(graph, "main", "everything")
        self.placeholders = self.placeholders or provenance.placeholders(model)
        model = provenance.with_names(model, self.placeholders)
        return provenance.with_origins(model, _origins(graph, self.traced))


@dataclass
class _Stage:
    """One stage of a compile, while it runs."""

    name: str
    compile: _Compile
    module: fx.GraphModule
    folder: GraphFolder
    real_inputs: list[Any]
    kept: dict[Path, KeptGraph]

    open_passes: list[tuple[object, str]] = field(default_factory=list)
    """Each observer and its name, from the outermost in."""

    _state: list[object] = field(default_factory=list)

    @property
    def current_pass(self) -> str:
        return ".".join(dict.fromkeys([self.name, *(name for _, name in self.open_passes)]))

    def dump(self, name: str, *, only_if_changed: bool = False) -> None:
        state, dumps = _parts(self.module), self.folder.dumps
        count = len(dumps)
        is_edited = len(state) != len(self._state) or not all(map(operator.is_, state, self._state))
        if is_edited:
            model = self.compile.model_of(self.module.graph)
            self.compile.last = self.folder, model
            self.folder.add(model, name, only_if_changed=only_if_changed)
            self._state = state
        elif not only_if_changed:
            self.folder.repeat(name)
        if len(dumps) > count and is_edited:
            self.kept[dumps[-1]] = KeptGraph(self.module, self.real_inputs)

    def follow(self, module: fx.GraphModule) -> bool:
        """Return whether a pass is over this stage's graph, and not one of Inductor's patterns."""
        if any(module is own for own in self.module.modules()):
            return True
        if self.name == "pre_grad" and _input_names(module) == _input_names(self.module):
            self.module = module  # some of its passes return a copy
        return module is self.module


class _Hooks:
    """Stand-ins for Inductor's functions. Each calls the original once, whatever else fails."""

    def __init__(
        self, run_folder: Callable[[], Path], guarded: Guard, kept: dict[Path, KeptGraph]
    ) -> None:
        self._run_folder, self._guarded, self._kept = run_folder, guarded, kept
        self._compiles: dict[str, _Compile] = {}
        self._frames = events.Compiles()
        self._count = 0
        self._stage: _Stage | None = None
        self._custom_name = ""

    def run_stage(
        self, name: str, run: Callable[..., Any], gm: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if self._stage:  # for a body, which is dumped with the graph around it
            return run(gm, *args, **kwargs)
        with self._guarded(name):
            graph = self._compile_for(name, args[0] if args else ())
            real_inputs = [] if _half() == "backward" else graph.real_inputs
            self._stage = _Stage(name, graph, gm, _folder_for(graph, name), real_inputs, self._kept)
            is_unsplit = name == _FIRST_OF_A_HALF and _half() == "inference"
            lead_up = "" if is_unsplit else _STAGES[name][1]
            self._stage.dump(lead_up or f"before {name}", only_if_changed=not lead_up)
        try:
            result = run(gm, *args, **kwargs)
        finally:
            stage, self._stage = self._stage, None
        if stage:
            with self._guarded(name):
                stage.module = gm if result is None else result
                stage.dump(name, only_if_changed=True)
                if name == "pre_grad":
                    stage.compile.traced = id(stage.module.graph)
        return result

    def hand_over(self, call: Callable[..., Any], output: Any, gm: Any, inputs: Any) -> Any:
        """Dump the graph that Dynamo gives to a backend other than Inductor."""
        with self._guarded("dynamo"):
            if getattr(output.compiler_fn, "__name__", "") != "inductor":
                graph = self._compile_for("pre_grad", inputs)
                _Stage("dynamo", graph, gm, graph.folder, graph.real_inputs, self._kept).dump(
                    "dynamo"
                )
                graph.shared_dumps, graph.is_handed_over = 1, True
        return call(output, gm, inputs)

    def run_eagerly(self, run: Callable[..., Any], gm: Any, inputs: Any) -> Any:
        """Dump a half that `aot_eager` is about to run as it is."""
        with self._guarded(name := "aot_autograd"):
            graph = self._compile_for(name, inputs)
            real_inputs = [] if _half() == "backward" else graph.real_inputs
            _Stage(name, graph, gm, _folder_for(graph, name), real_inputs, self._kept).dump(name)
        return run(gm, inputs)

    def hear(self, record: dict[str, Any], payload: str) -> None:
        """Take an event of the structured trace."""
        with self._guarded("the compiled frames and kernels"):
            event = events.Event.of(record, payload)
            if self._frames.take(event):
                self._list_frames()
            elif (compile := self._compiles.get(event.compile_id)) and compile.last:
                if event.name == kernels.OUTPUT_CODE:
                    compile.output_code = payload
                elif event.name == kernels.MAPPINGS:
                    (folder, model), compile.last = compile.last, None
                    mappings = kernels.Mappings.parse(payload)
                    folder.add(
                        kernels.with_kernels(model, mappings, compile.output_code), kernels.STEP
                    )

    def _list_frames(self) -> None:
        if self._count:  # without a graph there is no run
            content = msgspec.json.encode(list(self._frames.by_id.values()))
            files.write_all({self._run_folder() / compiles.FILE_NAME: content}, private=True)

    def apply_pass(self, apply: Callable[..., Any], observer: Any, pass_fn: object) -> Any:
        """Note a custom pass's own name, since the observer names it after its slot."""
        with self._guarded("a custom pass"):
            self._custom_name = name_of(pass_fn) if "custom" in observer.passname else ""
        return apply(observer, pass_fn)

    def enter_pass(self, enter: Callable[..., Any], observer: Any) -> Any:
        with self._guarded("a pass"):
            name, self._custom_name = self._custom_name or observer.passname, ""
            if self._stage and self._stage.follow(observer.gm):
                stage = self._stage
                so_far = stage.current_pass if stage.open_passes else f"before {stage.name}.{name}"
                stage.open_passes.append((observer, name))
                stage.dump(so_far, only_if_changed=True)
        return enter(observer)

    def exit_pass(
        self, exit: Callable[..., Any], observer: Any, error_type: Any, *rest: Any
    ) -> Any:
        stage = self._stage
        if stage and stage.open_passes and stage.open_passes[-1][0] is observer:
            name = stage.current_pass + (" (failed)" if error_type else "")
            stage.open_passes.pop()
            with self._guarded(name):
                stage.dump(name, only_if_changed=bool(stage.open_passes))
        return exit(observer, error_type, *rest)

    def _compile_for(self, stage: str, inputs: object) -> _Compile:
        # A late backward pass gets its id back.
        key = str(private("torch._guards:CompileContext").current_compile_id() or "").lstrip("!")
        known = self._compiles.get(key)
        if known and known.is_handed_over:  # the backend may go on to call Inductor
            known.is_handed_over = False
        elif stage == "pre_grad" or not known:
            folder = GraphFolder(self._run_folder() / (name := f"graph_{self._count}"))
            if key and not self._frames[key].graph:
                self._frames[key].graph = name
            self._compiles[key] = _Compile(folder, real_tensors(inputs))
            self._count += 1
        return self._compiles[key]


def _folder_for(graph: _Compile, stage: str) -> GraphFolder:
    if _half() == "backward":
        if graph.backward is None:
            graph.backward = graph.folder.branch("_backward", graph.shared_dumps)
        return graph.backward
    if stage == _FIRST_OF_A_HALF:
        graph.shared_dumps = len(graph.folder.dumps)
    return graph.folder


def _half() -> str:
    """Return which graph is being compiled: `forward`, `backward` or `inference`."""
    names, _, _ = private(
        "torch._functorch._aot_autograd.logging_utils:get_aot_compilation_context"
    )()
    return str(names[-1]).rpartition("_")[2] if names else "inference"


def _origins(graph: fx.Graph, traced: int | None) -> dict[str, str]:
    """Return the ops of the `traced` graph that each op, or its forward op, came from."""
    origins, of_forward = {}, dict[object, str]()
    for node in graph.nodes:
        pending, names = list(node.meta.get("from_node", ())), set()
        while pending:
            source = pending.pop()
            if source.graph_id == traced:
                names.add(source.name)
            else:
                pending += source.from_node
        if origin := ", ".join(sorted(names)) or of_forward.get(node.meta.get("seq_nr", "none")):
            origins[node.name] = origin
            of_forward.setdefault(node.meta.get("seq_nr"), origin)
    return origins


def _input_names(module: fx.GraphModule) -> list[str]:
    return [node.name for node in module.graph.nodes if node.op == "placeholder"]


def _parts(module: fx.GraphModule) -> list[object]:
    """Return objects of which any edit replaces one, to tell cheaply that a pass did nothing."""
    nodes = chain.from_iterable(
        inner.graph.nodes for inner in module.modules() if isinstance(inner, fx.GraphModule)
    )
    return [
        part
        for node in nodes
        for part in (node, node.name, node.target, node.args, node.kwargs, node.meta.get("val"))
    ]
