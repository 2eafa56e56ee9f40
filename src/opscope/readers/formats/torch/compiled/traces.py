"""The graphs in a log of `TORCH_TRACE`, as the steps of each compile."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec.structs import replace

from opscope.ir import Model, Value
from opscope.readers.formats.torch import fx_text, ops
from opscope.readers.formats.torch.compiled import events, kernels, provenance
from opscope.readers.formats.torch.compiled.events import Event
from opscope.readers.formats.torch.compiled.kernels import Mappings
from opscope.readers.input import logs
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError

_MESH = re.compile(r'"device_mesh": "DeviceMesh\(\(([^()]*?),?\)')
_BEFORE_AUTOGRAD = {"dynamo_output_graph": "dynamo", "after_pre_grad_graph": "pre_grad"}
_SHARED = _BEFORE_AUTOGRAD | dict.fromkeys(
    ("aot_joint_graph", "aot_inference_graph"), "aot_autograd"
)
_STEPS = _SHARED | {
    **dict.fromkeys(("aot_forward_graph", "aot_backward_graph"), "partition"),
    "before_post_grad_graph": "before post_grad",
    "inductor_post_grad_graph": "post_grad",
}


@dataclass(frozen=True)
class Annotation:
    """Adds to a printed graph what the other dumps of its compile say about it."""

    dynamo_graph: str = ""
    mappings: tuple[str, ...] = ()
    """Inductor's `Mappings` as it prints them. The last is that of this graph's own half."""
    output_code: str | None = None
    """With it, the ops are put into their kernels."""
    mesh: str = ""

    def __call__(self, model: Model) -> Model:
        if self.mesh:
            model = replace(model, metadata=model.metadata | {ops.MESH: self.mesh})
        if self.dynamo_graph:
            model = provenance.with_names(model, _placeholders(self.dynamo_graph))
        mappings = list(map(Mappings.parse, self.mappings))
        origins = {name: origin for one in mappings for name, origin in one.origins.items()}
        model = provenance.with_origins(model, origins)
        if self.output_code is None:
            return model
        return kernels.with_kernels(model, mappings[-1], self.output_code)


@lru_cache(maxsize=1)  # all steps of a compile ask
def _placeholders(dynamo_graph: str) -> list[Value]:
    try:
        return provenance.placeholders(fx_text.read(Source.of_text("", dynamo_graph)))
    except OpscopeError:  # its own step will say why
        return []


@dataclass
class _Graph:
    """The events about one graph of Dynamo's. Those of the backward half come at any later time."""

    name: str
    mesh: str
    shared: dict[str, Event] = field(default_factory=dict)
    halves: dict[str, dict[str, Event]] = field(default_factory=lambda: {"": {}, "_backward": {}})
    half: str = ""

    def take(self, event: Event) -> None:
        if event.name in _SHARED:
            self.shared[event.name] = event
            return
        if event.name in _STEPS:
            is_backward = event.name == "aot_backward_graph" or " tangents_" in event.payload
            self.half = "_backward" if is_backward else ""
        self.halves[self.half][event.name] = event

    def entries(self) -> Iterator[logs.Entry]:
        dynamo = self.shared.get("dynamo_output_graph")
        names = dynamo.payload if dynamo else ""
        mappings = {
            half: own[kernels.MAPPINGS].payload
            for half, own in self.halves.items()
            # It is empty for a backward graph that is compiled only when it is first run.
            if kernels.MAPPINGS in own and "cppCodeToPost" in own[kernels.MAPPINGS].payload
        }
        for half, own in self.halves.items():
            if half and not own:
                continue
            for name, event in (self.shared | own).items():
                if name in _STEPS:
                    known = () if name in _BEFORE_AUTOGRAD else tuple(mappings.values())
                    yield self._entry(
                        _STEPS[name], half, event, Annotation(names, known, mesh=self.mesh)
                    )
            if (
                half in mappings
                and kernels.OUTPUT_CODE in own
                and (last := own.get("inductor_post_grad_graph"))
            ):
                code = own[kernels.OUTPUT_CODE].payload
                annotation = Annotation(names, (mappings[half],), code, self.mesh)
                yield self._entry(kernels.STEP, half, last, annotation)

    def _entry(self, step: str, half: str, event: Event, annotation: Annotation) -> logs.Entry:
        graph, text = self.name + half, event.payload
        return logs.Entry(
            step, f"{step} of {graph}", "fx-text", text, event.line, graph, annotate=annotation
        )


def in_log(log: str) -> list[logs.Entry]:
    """Return the dumps of a trace, named as in a recording. Each has all the compiles."""
    compiles, graphs, latest = events.Compiles(), list[_Graph](), dict[str, _Graph]()
    meshes = {*_MESH.findall(log)}
    mesh = meshes.pop() if len(meshes) == 1 else ""
    for event in events.in_log(log):
        if compiles.take(event) or event.name not in (
            *_STEPS,
            kernels.OUTPUT_CODE,
            kernels.MAPPINGS,
        ):
            continue
        graph = latest.get(event.compile_id)
        if graph is None or event.name in graph.shared:  # DDP cuts one frame into several graphs
            graphs.append(graph := _Graph(f"graph_{len(graphs)}", mesh))
            latest[event.compile_id] = graph
            if event.compile_id and not compiles[event.compile_id].graph:
                compiles[event.compile_id].graph = graph.name
        graph.take(event)
    listed = list(compiles.by_id.values())
    return [entry._replace(compiles=listed) for graph in graphs for entry in graph.entries()]
