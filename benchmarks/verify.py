"""How often `verify` names just the planted faults, against Polygraphy, and at what cost."""

import json
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

import opscope
from benchmarks import harness, verify_models, verify_rare

TRIALS, RARE_TRIALS = 200, 80
FIRST_SEED = 10_000
"""The search was developed against the seeds below this."""
_MOST_OPS = 10
_LEAST_EFFECT = 1e-3
"""A fault that by itself moves the output by less than this share is drawn again."""

_FLOAT_PAIRS = [("exported", new) for new in ("ort_basic", "ort_extended", "onnxslim")]
_QUANTIZED_PAIRS = [("exported", "qdq"), ("exported", "qdq_ort"), ("qdq", "qdq_ort")]

# What `polygraphy run --onnxrt --onnx-outputs mark all` does, with tolerances as loose as ours.
_POLYGRAPHY = """
import json, sys, numpy as np, onnxruntime
from polygraphy import constants
from polygraphy.backend.onnx import modify_outputs, onnx_from_path
from polygraphy.backend.onnxrt import OnnxrtRunner
from polygraphy.comparator import IterationResult, SimpleCompareFunc
from polygraphy.logger import G_LOGGER
G_LOGGER.module_severity = G_LOGGER.CRITICAL
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
options.log_severity_level, options.intra_op_num_threads = 4, 1

def values(path, inputs):
    model = modify_outputs(onnx_from_path(path), outputs=constants.MARK_ALL)
    with OnnxrtRunner(onnxruntime.InferenceSession(model.SerializeToString(), options)) as runner:
        made = runner.infer(dict(np.load(inputs)))
    return {name: it for name, it in made.items() if isinstance(it, np.ndarray)}  # no sequences

flagged = []
for old, new, inputs, tolerance in json.load(sys.stdin):
    a, b = values(old, inputs), values(new, inputs)
    shared = [name for name in b if name in a]
    results = (IterationResult({name: it[name] for name in shared}, "run") for it in (a, b))
    verdicts = SimpleCompareFunc(rtol=tolerance, atol=tolerance)(*results)
    flagged.append([name for name in shared if not verdicts[name]])
print(json.dumps(flagged))
"""
_EXPORT_BERT = """
import sys, onnxruntime, torch, transformers
class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        name = "google-bert/bert-base-uncased"
        self.net = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
    def forward(self, input_ids, attention_mask):
        return self.net(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
args = torch.randint(1000, (1, 128)), torch.ones(1, 128, dtype=torch.long)
torch.onnx.export(Encoder().eval(), args, sys.argv[1], external_data=False)
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
options.optimized_model_filepath = sys.argv[2]
onnxruntime.InferenceSession(sys.argv[1], options)
"""
_RUN_BOTH = """
import sys, numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
for path in sys.argv[1:]:
    session = onnxruntime.InferenceSession(path, options)
    session.run(None, {it.name: np.ones(it.shape, np.int64) for it in session.get_inputs()})
    del session
"""
# The command and its child are alive at once, so their peaks add up.
_VERIFY = """
import resource, sys
from opscope.cli import run
run(["verify", *sys.argv[1:]])
both = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
print(sum(resource.getrusage(it).ru_maxrss for it in both) / 1024)
"""


class Trial(NamedTuple):
    old: Path
    new: Path
    is_scrambled: bool
    faults: dict[str, str]
    """The kind of each fault, by the name of its op."""
    causes: dict[str, str]
    """A pattern for each one's right explanation."""

    @property
    def inputs(self) -> Path | None:
        """A rare fault gets none, as `verify` must find the inputs that show it."""
        is_rare = not verify_rare.FAULTS.keys().isdisjoint(self.faults.values())
        return None if is_rare else self.old.with_name("inputs.npz")


def run(inputs: harness.Inputs) -> list[bool]:
    folders = prepared(inputs.big / "verify")
    with tempfile.TemporaryDirectory() as scratch:
        honest = list(honest_pairs(folders, Path(scratch)))
        faulty = [planted(folders, FIRST_SEED + it, Path(scratch)) for it in range(TRIALS)]
        rare = [rarely_wrong(folders, FIRST_SEED + it, Path(scratch)) for it in range(RARE_TRIALS)]
        met = _accuracy(honest, faulty, rare)
    return met + _cost(inputs.big / "verify")


def prepared(root: Path) -> list[Path]:
    folders = []
    for name, module, args in verify_models.architectures():
        folders.append(root / name)
        if not all((folders[-1] / it).exists() for it in ("inputs.npz", "open.onnx")):
            verify_models.export(module, args, folders[-1])
    return folders


def honest_pairs(folders: list[Path], scratch: Path) -> Iterator[Trial]:
    kinds = product(folders, _FLOAT_PAIRS + _QUANTIZED_PAIRS, (False, True))
    for number, (folder, (old, new), is_scrambled) in enumerate(kinds):
        model, path = _named(folder / f"{new}.onnx"), scratch / f"honest_{number}_{new}.onnx"
        if is_scrambled:
            verify_models.scramble(model, random.Random(number))
        onnx.save(model, path)
        yield Trial(folder / f"{old}.onnx", path, is_scrambled, {}, {})


def planted(folders: list[Path], number: int, scratch: Path) -> Trial:
    """Return a pair with one fault or two, each of which changes the output by itself."""
    chance = random.Random(number)
    folder, is_scrambled = folders[number % len(folders)], chance.random() < 0.5
    kinds = [chance.choice(list(verify_models.FAULTS)) for _ in range(chance.choice((1, 2)))]
    old, new = chance.choice(_QUANTIZED_PAIRS if "quantization scale" in kinds else _FLOAT_PAIRS)
    honest, model = _named(folder / f"{new}.onnx"), _named(folder / f"{new}.onnx")
    right, faults, causes = verify_models.run(honest, folder / "inputs.npz"), {}, {}
    for attempt in range(5000):
        if len(faults) == len(kinds):
            break
        kind = kinds[len(faults)] if attempt < 2000 else chance.choice(list(verify_models.FAULTS))
        place, seed = chance.randrange(len(model.graph.node)), chance.random()
        (alone, cause), (together, also) = (
            _with_fault(it, kind, place, seed) for it in (honest, model)
        )
        name = model.graph.node[place].name
        if cause and also and name not in faults:
            effects = (_effect(it, folder / "inputs.npz", right) for it in (alone, together))
            if all(_LEAST_EFFECT < effect < np.inf for effect in effects):
                model, faults[name], causes[name] = together, kind, cause
    assert len(faults) == len(kinds)
    if is_scrambled:
        names = verify_models.scramble(model, chance)
        faults, causes = (
            {names[name]: it for name, it in by_op.items()} for by_op in (faults, causes)
        )
    onnx.save(model, path := scratch / f"faulty_{number}_{new}.onnx")
    return Trial(folder / f"{old}.onnx", path, is_scrambled, faults, causes)


def rarely_wrong(folders: list[Path], number: int, scratch: Path) -> Trial:
    """Return a pair that agrees at batch 1 on the usual numbers, and not always."""
    chance, folder = random.Random(number), folders[number % len(folders)]
    model = _named(folder / "open.onnx")
    sites, found = verify_rare.sites(model, np.load(folder / "inputs.npz")["x"]), None
    while not found:
        kind = chance.choice(list(verify_rare.FAULTS))
        tried = (
            verify_rare.FAULTS[kind](model, it, chance) for it in chance.sample(sites, len(sites))
        )
        shows = partial(_shows_in_a_batch, inputs=folder / "inputs.npz")
        found = next(filter(shows if "mean" in kind else None, filter(None, tried)), None)
    old, new = (scratch / f"{folder.name}_{number}_{side}.onnx" for side in ("old", "new"))
    is_scrambled = chance.random() < 0.5 and "branch" not in kind  # it renames nothing in bodies
    op = verify_models.scramble(found.new, chance)[found.op] if is_scrambled else found.op
    onnx.save(found.old, old)
    onnx.save(found.new, new)
    return Trial(old, new, is_scrambled, {op: kind}, {op: found.cause})


def _shows_in_a_batch(fault: verify_rare.Planted, inputs: Path) -> bool:
    """Return whether a fault moves the output, which a norm after it may prevent."""
    return _effect(fault.new, inputs, verify_models.run(fault.old, inputs)) > _LEAST_EFFECT


def scored(trial: Trial) -> tuple[bool, bool, bool]:
    """Return whether `verify` names just the faults, gives each its cause, and says "agree"."""
    result = opscope.verify(trial.old, trial.new, inputs=trial.inputs)
    culprits = json.loads(result.text("json"))["culprits"]
    whys = {op["name"]: it["why"] or "" for it in culprits for op in it["new"]}
    is_located = names_just_the_faults(trial, [{op["name"] for op in it["new"]} for it in culprits])
    is_explained = all(re.search(cause, whys.get(op, "")) for op, cause in trial.causes.items())
    return is_located and result.agree != bool(trial.faults), is_explained, result.agree


def names_just_the_faults(trial: Trial, culprits: list[set[str]]) -> bool:
    """Return whether each fault is in a small culprit, and each culprit holds a fault."""
    are_sharp = all(len(ops) <= _MOST_OPS and ops & trial.faults.keys() for ops in culprits)
    return are_sharp and trial.faults.keys() <= set().union(*culprits)


def _named(path: Path) -> onnx.ModelProto:
    model = onnx.load(path)
    for node in model.graph.node:
        node.name = node.name or f"maker of {node.output[0]}"
    return model


def _with_fault(model: onnx.ModelProto, kind: str, place: int, seed: float):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    return copy, verify_models.FAULTS[kind](copy, copy.graph.node[place], random.Random(seed))


def _effect(model: onnx.ModelProto, inputs: Path, right: np.ndarray) -> float:
    try:
        output = verify_models.run(model, inputs)
    except Exception:  # the fault left a model that does not run
        return 0
    is_alike = output.shape == right.shape
    return float(np.abs(output - right).max() / np.abs(right).max()) if is_alike else 0


def _accuracy(honest: list[Trial], faulty: list[Trial], rare: list[Trial]) -> list[bool]:
    flagged = dict(
        zip(
            (it.new for it in honest + faulty),
            _flagged_by_polygraphy(honest + faulty),
            strict=True,
        )
    )
    scores = {it.new: scored(it) for it in honest + faulty + rare}
    wrong = faulty + rare
    groups = {
        "all faulty pairs": wrong,
        "on the held-out architectures": [
            it for it in wrong if any(map(str(it.old).count, verify_models.HELD_OUT))
        ],
        "names scrambled": [it for it in wrong if it.is_scrambled],
        "two faults": [it for it in wrong if len(it.faults) == 2],
        **{
            kind: [it for it in wrong if kind in it.faults.values()]
            for kind in (*verify_models.FAULTS, *verify_rare.FAULTS)
        },
        "honest pairs": honest,
    }

    def row(group: list[Trial]) -> list[int | str]:
        tried = [it for it in group if it.new in flagged]
        theirs = sum(names_just_the_faults(it, [{op} for op in flagged[it.new]]) for it in tried)
        return [
            len(group),
            *np.sum([scores[it.new] for it in group], axis=0),
            f"{theirs} of {len(tried)}",
        ]

    rows = {name: row(group) for name, group in groups.items()}
    harness.table(
        "Planted faults",
        ("", "pairs", "located", "right cause", "said to agree", "located by Polygraphy"),
        ((name, *its_row) for name, its_row in rows.items()),
    )
    met = [harness.target("false alarms", len(honest) - rows["honest pairs"][1], at_most=0)]
    for name in list(groups)[:2]:
        pairs, located, explained, agreeing, _ = rows[name]
        met += [
            harness.target(f"{name}, located", located / pairs, at_least=0.95),
            harness.target(f"{name}, right cause", explained / pairs, at_least=0.9),
            harness.target(f"{name}, said to agree", agreeing, at_most=0),
        ]
    return met


def _flagged_by_polygraphy(trials: list[Trial]) -> list[list[str]]:
    """Return, for each pair, the ops whose results Polygraphy flags, in flow order."""
    python = harness.ENVIRONMENTS / "polygraphy/bin/python"
    jobs = [
        (str(it.old), str(it.new), str(it.inputs), 0.1 if "qdq" in it.new.name else 1e-4)
        for it in trials
    ]
    done = subprocess.run(
        [python, "-W", "ignore", "-c", _POLYGRAPHY],
        input=json.dumps(jobs).encode(),
        stdout=subprocess.PIPE,
        check=True,
    )
    flagged = map(set, json.loads(done.stdout.splitlines()[-1]))
    return [
        [node.name for node in onnx.load(trial.new).graph.node if not names.isdisjoint(node.output)]
        for trial, names in zip(trials, flagged, strict=True)
    ]


def _cost(folder: Path) -> list[bool]:
    old, new, wrong = (folder / f"bert_base{it}.onnx" for it in ("", "_optimized", "_wrong"))
    if not wrong.exists():
        subprocess.run(
            [sys.executable, "-c", _EXPORT_BERT, old, new], check=True, capture_output=True
        )
        model = onnx.load(new)
        norms = [node for node in model.graph.node if node.op_type.endswith("Normalization")]
        for node in norms[5], norms[17]:
            next(it for it in node.attribute if it.name == "epsilon").f = 0.1
        onnx.save(model, wrong)
    commands = {
        "onnxruntime loads and runs both": (_RUN_BOTH, old, new),
        "verify, honest pair": (_VERIFY, old, new),
        "verify, two faults": (_VERIFY, old, wrong),
    }
    rounds = [{name: harness.capped("-c", *it) for name, it in commands.items()} for _ in range(3)]
    best = {
        name: min((it[name] for it in rounds), key=lambda run: run.seconds) for name in commands
    }
    plain, *ours = best.values()
    sizes = [plain.megabytes, *(float(run.output.splitlines()[-1]) for run in ours)]
    rows = zip(best.items(), sizes, strict=True)
    harness.table(
        "Pretrained BERT-base on 128 tokens, exported against optimized",
        ("", "time", "memory"),
        ((name, f"{run.seconds:.1f} s", f"{size:,.0f} MB") for (name, run), size in rows),
    )
    return [
        harness.target("time, ratio", max(it.seconds for it in ours) / plain.seconds, at_most=5),
        harness.target("memory, ratio", max(sizes[1:]) / sizes[0], at_most=2),
    ]
