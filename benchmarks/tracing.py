"""Which PyTorch models draw with one call, and how long a trace takes, beside torchview."""

import re
import time
import warnings
from collections.abc import Callable
from statistics import median
from typing import Any

import opscope
from benchmarks import harness
from opscope.analysis.flow import Flow, reach
from opscope.analysis.summary import summarize
from opscope.ir import Model

_ROUNDS = 15


def dependencies(model: Model) -> list[set[str]]:
    """Return the inputs and weights on whose contents each output depends."""
    flow, found = Flow(model), []
    for output in map(model.values.__getitem__, model.main.outputs):
        ops = reach(flow, [] if output.producer is None else [output.producer], "upstream")
        read = (model.values[id] for op in ops for id in model.nodes[op].operands if id is not None)
        found.append({it.name for it in (output, *read) if it.kind in ("input", "weight")})
    return found


def check(module: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    """Draw a module with one call, and return what holds of the result."""
    from benchmarks import replay

    model = opscope.load(module, kwargs=inputs)
    eager = opscope.load(module, kwargs=inputs, trace="eager")
    count = sum(parameter.numel() for parameter in module.parameters())
    is_exported = "caption" not in model.metadata
    return {
        "by": "export" if is_exported else "one run",
        "repeats": bool(re.search(r">\s*×\d+<", opscope.draw(model).text("svg"))),
        "parameters": summarize(model)["parameters"] == summarize(eager)["parameters"] == count,
        "replays": replay.replays(module, **inputs),
        "agree": agree(module, inputs, model, eager) if is_exported else None,
    }


def agree(module: Any, inputs: dict[str, Any], exported: Model, eager: Model) -> bool:
    """Return whether each output needs the same parameters and inputs. Tied ones are one."""
    same = {name: id(it) for name, it in module.named_parameters(remove_duplicate=False)}
    same |= {name: name for name in inputs}
    first, second = (
        [{same[name] for name in names if name in same} for names in dependencies(model)]
        for model in (exported, eager)
    )
    return first == second


def _torchview(module: Any, inputs: dict[str, Any]) -> Any:
    import torchview

    return torchview.draw_graph(module, input_data=inputs, depth=99, device="cpu")


def _works(attempt: Callable[..., object], *arguments: Any) -> Any:
    try:
        return attempt(*arguments)
    except Exception:
        return None


def _coverage() -> list[bool]:
    from benchmarks import torch_models

    cases = {name: torch_models.architecture(name) for name in torch_models.ARCHITECTURES}
    cases |= {name: torch_models.refused(name) for name in torch_models.REFUSED}
    ours = {name: _works(check, *case) or {} for name, case in cases.items()}
    theirs = {name: _works(_torchview, *case) is not None for name, case in cases.items()}
    without_cache = {
        name: _works(check, model, inputs | {"use_cache": False}) or {}
        for name, (model, inputs) in cases.items()
        if name in torch_models.ARCHITECTURES and ours[name].get("by") == "one run"
    }
    agreed = {name: (ours | without_cache)[name].get("agree") for name in cases}
    columns = "by", "repeats", "parameters", "replays"
    rows = [(name, *map(ours[name].get, columns), agreed[name], theirs[name]) for name in cases]
    header = ["model", "traced by", *columns[1:], "eager as export", "torchview draws"]
    harness.table("Drawing with one call", header, rows)
    print(f"- torchview draws {sum(theirs.values())} of {len(cases)}")
    repeats = sum(ours[name].get("repeats", 0) for name in torch_models.ARCHITECTURES)
    counted = sum(found.get("parameters", 0) for found in ours.values())
    replayed = sum(found.get("replays", 0) for found in ours.values())
    return [
        harness.target("models drawn", sum(map(bool, ours.values())), at_least=len(cases)),
        harness.target("with repeats", repeats, at_least=len(torch_models.ARCHITECTURES)),
        harness.target("with torch's parameter count", counted, at_least=len(cases)),
        harness.target("that replay to their outputs", replayed, at_least=len(cases)),
        harness.target("eager unlike export", list(agreed.values()).count(False), at_most=0),
    ]


def _speed() -> bool:
    import torch
    import transformers

    bert = transformers.BertModel(transformers.BertConfig()).eval()
    inputs = {"input_ids": torch.ones(1, 128, dtype=torch.long)}
    tracers = {
        "opscope": lambda: opscope.load(bert, kwargs=inputs, trace="eager"),
        "torchview": lambda: _torchview(bert, inputs),
    }

    def seconds(trace: Callable[[], object]) -> float:
        start = time.process_time()
        trace()
        return time.process_time() - start

    torch.set_num_threads(1)  # idle threads spin, which would count
    _, *rounds = ({n: seconds(it) for n, it in tracers.items()} for _ in range(_ROUNDS + 1))
    rows = [(name, f"{median(times[name] for times in rounds):.2f}") for name in tracers]
    harness.table("Tracing BERT-base on 128 tokens", ["tracer", "CPU seconds"], rows)
    ratio = median(times["opscope"] / times["torchview"] for times in rounds)
    return harness.target("an eager trace, to torchview's", ratio, at_most=1)


def run(inputs: harness.Inputs) -> list[bool]:
    with warnings.catch_warnings(action="ignore"):
        return [_speed(), *_coverage()]
