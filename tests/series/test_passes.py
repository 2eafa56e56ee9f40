"""`opscope passes`, on real dumps and on series with known edits."""

import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opscope
from benchmarks import edits
from opscope.ir import storage
from opscope.series import reading
from tests.helpers.strategies import random_model
from tests.helpers.support import BERT, DATA, chain, corpus, manifest

pytestmark = pytest.mark.filterwarnings("ignore:.*several nodes fit")


def graph(*ops, names=None):
    builder = opscope.Builder()
    value = builder.input("x")
    for op, name in zip(ops, names or ops, strict=True):
        value = chain(builder, value, op, name=name, source=f"net.py:{len(op)}")
    builder.output(value)
    return storage.encode(builder.build())


def folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def names(paths, **options):
    return [step.name for step in opscope.passes(paths, **options).steps]


def changed(paths, **options):
    return [step.name for step in opscope.passes(paths, **options).steps if step.changed]


def events(paths, query, **options):
    return [
        [(event.step.name, event.kind, event.node.op) for event in history.events]
        for history in opscope.passes(paths, blame=query, **options).histories
    ]


NAMES = {
    "acl-mobilenet": "built NodeFusionMutator",
    "inductor-dot": "before·remove_noop_ops remove_noop_ops constant_fold_uniform_value "
    "pattern_matcher pattern_matcher fuse_seed_creation_pass",
    "mindspore-conv": "bootstrap type_inference event_method auto_monad opt_a.r1.switch_simplify "
    "opt_a.r1.a_1 opt_a.r1.updatestate_depend_eliminate opt_a.r1.updatestate_loads_eliminate "
    "opt_a.r1.renormalize optimize validate execute",
    "mindspore-if-grad": "bootstrap type_inference auto_monad opt_a.r1.a_1 opt_a.r1.meta_fg_expand "
    "opt_a.r1.renormalize opt_a.r2.a_1 opt_a.r2.renormalize cconv optimize validate",
    "ort-bert": "exported disabled basic extended transformers_fusion",
    "paddle-conv": "simplify_with_basic_ops_pass layer_norm_fuse_pass attention_lstm_fuse_pass "
    "gpu_cpu_map_matmul_v2_to_mul_pass gpu_cpu_map_matmul_v2_to_matmul_pass fc_fuse_pass "
    "conv_bn_fuse_pass is_test_pass constant_folding_pass",
    "paddle-while": "fc_fuse_pass",
    "pir_pass_manager.log": "before·identity_op_clean_pass identity_op_clean_pass "
    "conv2d_bn_fuse_pass matmul_add_act_fuse_pass common_subexpression_elimination_pass "
    "dead_code_elimination_pass",
    "pir_predictor.log": "before·add_shadow_output_after_dead_parameter_pass "
    "add_shadow_output_after_dead_parameter_pass delete_quant_dequant_linear_op_pass "
    "delete_weight_dequant_linear_op_pass transfer_layout_pass "
    "common_subexpression_elimination_pass constant_folding_pass dead_code_elimination_pass "
    "replace_fetch_with_shadow_output_pass before·remove_shadow_feed_pass "
    "remove_shadow_feed_pass inplace_pass",
    "xla-attend": "before_optimizations async-collective.pipeline-start dce call-inliner algsimp "
    "transpose-folding cse while-loop-trip-count-annotator layout-assignment dot-library-rewriter "
    "fusion fusion-wrapper adding_copies_to_resolve_interference removing_unnecessary_copies "
    "copy-insertion after_optimizations",
}


def test_every_series_of_the_corpus_is_listed_here():
    assert {path.name for path in corpus("passes").iterdir()} == set(NAMES)


@pytest.mark.parametrize("series", NAMES)
def test_real_series_have_their_order_and_names(series):
    result = opscope.passes(corpus(f"passes/{series}"))
    assert [step.name.replace(" ", "·") for step in result.steps] == NAMES[series].split()
    if not series.endswith(".log"):
        files = [step.file.removeprefix(f"{corpus('')}/") for step in result.steps]
        order = [manifest()[file].get("order", 0) for file in files]
        assert order == sorted(order)
        assert [s.ops for s in result.steps] == [
            len(opscope.load(s.file).nodes) for s in result.steps
        ]


def test_the_story_and_the_blame_of_a_paddle_run(cli, snapshot):
    dumps = corpus("passes/paddle-conv")
    assert cli("passes", dumps).out == snapshot
    status, out, _ = cli("passes", dumps, "--blame", "op:fc")
    assert (status, out) == (0, snapshot)
    assert "fc_fuse_pass" in out
    assert cli("passes", dumps, "--blame", "op:lstm").status == 1


def test_the_json(cli):
    report = json.loads(
        cli("passes", corpus("passes/paddle-conv"), "--json", "--blame", "op:fc").out
    )
    fusing = report["steps"][5]
    assert (fusing["name"], fusing["ops"], fusing["changed"]) == ("fc_fuse_pass", 15, True)
    assert [r["added"][0]["op"] for r in fusing["diff"]["rewrites"]] == ["fc", "fc"]
    assert report["skipped_files"] == 9
    own = [event for event in report["blame"][0]["events"] if not event["ancestor"]]
    assert [(event["pass"], event["kind"]) for event in own] == [("fc_fuse_pass", "made")]


def test_paddle_falls_back_to_dot_when_a_pass_ran_twice(tmp_path):
    dumps = shutil.copytree(
        corpus("passes/paddle-conv"), tmp_path / "d", copy_function=shutil.copyfile
    )
    dumps.chmod(0o700)
    assert opscope.passes(dumps).steps[0].file.endswith(".pdmodel")
    shutil.copy(dumps / "25_ir_constant_folding_pass.dot", dumps / "26_ir_fc_fuse_pass.dot")
    result = opscope.passes(dumps)
    assert {step.model.format for step in result.steps} == {"paddle-dot"}
    assert [s.changed for s in result.steps if s.name == "fc_fuse_pass"] == [True, False]


def test_side_graphs_are_listed_and_can_be_chosen():
    dumps = corpus("passes/mindspore-if-grad")
    main, *others = opscope.passes(dumps).graphs
    assert main == "msnets_Grad_construct"
    assert set(others) == {"ModelDigraph", "msnets_If_construct", "bprop_switch"}
    assert names(dumps, graph="bprop") == ["opt_resolve.r1.resolve.getattr_setattr_resolve"]
    assert names(sorted(dumps.glob("*.dot"))) == names(dumps)
    with pytest.raises(opscope.OpscopeError, match="several graphs match 'msnets'; choose from"):
        opscope.passes(dumps, graph="msnets")


def test_inductors_interleaved_graphs_are_told_apart(tmp_path):
    files = {path.name: path.read_bytes() for path in corpus("passes/inductor-dot").iterdir()}
    other = corpus("dot/fx_symbolic_trace_cnn.dot").read_bytes()
    files |= {f"pass_9_other_{side}_graph.dot": other for side in ("input", "output")}
    folder(tmp_path, files)
    assert names(tmp_path, graph="from_pass_9") == ["before other", "other"]
    assert names(tmp_path, graph="from_pass_6") == names(corpus("passes/inductor-dot"))


def test_numbers_that_a_printer_hands_out_afresh_do_not_mislead():
    step = opscope.passes(corpus("passes/pir_pass_manager.log")).steps[3]
    fused = [[node.op[6:] for node in rewrite.removed] for rewrite in step.comparison.rewrites]
    assert fused == [["matmul", "add", "relu"], ["matmul", "add"]]


def test_outputs_in_no_order_are_not_reported_as_changed():
    steps = opscope.passes(corpus("passes/inductor-dot")).steps
    assert [step.comparison.interface for step in steps[1:]] == [[]] * 5


def test_blame_follows_ops_into_a_fusion():
    dumps = corpus("passes/xla-attend")
    fusing = next(step for step in opscope.passes(dumps).steps if step.name == "fusion")
    assert (fusing.comparison.changes, fusing.comparison.interface) == ([], [])
    (tanh,) = events(dumps, "op:tanh")
    assert (tanh[0][:2], tanh[-1][:2]) == (("before_optimizations", "present"), ("fusion", "moved"))
    (history,) = opscope.passes(dumps, blame="name:tanh_add_fusion").histories
    assert sorted(life.latest.node.op for life in history.life.sources) == ["add", "tanh"]
    assert history.source_lines == ["/src/xla_dump.py:7"]


def test_blame_follows_an_op_out_of_an_inlined_function():
    (relu,) = events(corpus("passes/mindspore-conv"), "op:relu")
    assert relu[0] == ("type_inference", "made", "ReLU")
    assert "removed" not in [kind for _, kind, _ in relu]


def test_blame_goes_through_a_pass_that_only_renames(tmp_path):
    folder(
        tmp_path,
        {
            "0_input.json": graph("A", "Bb", "Ccc", "D"),
            "1_fuse.json": graph("A", "Fused", "D"),
            "2_rename.json": graph("A", "Fused", "D", names=["a", "kernel7", "d"]),
            "3_drop.json": graph("A", "D", names="ad"),
        },
    )
    assert changed(tmp_path) == ["fuse", "drop"]
    assert events(tmp_path, "name:kernel7") == [
        [
            ("input", "present", "Bb"),
            ("input", "present", "Ccc"),
            ("fuse", "made", "Fused"),
            ("rename", "renamed", "Fused"),
            ("drop", "removed", "Fused"),
        ]
    ]
    assert "from net.py:2, net.py:3" in opscope.passes(tmp_path, blame="kernel7").text()


def test_a_match_that_became_another_is_told_once(tmp_path):
    folder(tmp_path, {"0.json": graph("relu"), "1.json": graph("aten.relu")})
    assert events(tmp_path, "op:relu") == [[("0", "present", "relu"), ("1", "made", "aten.relu")]]


def test_an_op_with_very_many_ancestors_says_so(tmp_path):
    folder(tmp_path, {"0.json": graph(*(f"Op{n}" for n in range(300))), "1.json": graph("All")})
    text = opscope.passes(tmp_path, blame="op:All").text()
    assert "made All from 300 ops" in text
    assert "it has more ancestors than these" in text


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_shuffled_dumps_are_unchanged_and_every_op_has_one_life(tmp_path_factory, seed):
    random, model = Random(seed), opscope.load(DATA / "onnx/legacy_cnn.onnx")
    culprit, files = random.randrange(1, 6), {}
    for number in range(6):
        model = edits.disguised(model, random, keep_weight_names=True)[0]
        if number == culprit:
            edits.edit(model, random.choice(list(model.nodes.values())), "replace")
        files[f"{number}_pass{number}.json"] = storage.encode(model)
    result = opscope.passes(folder(tmp_path_factory.mktemp("s"), files), blame="op:Replaced")
    (step,) = (step for step in result.steps if step.changed)
    before = result.steps[culprit - 1].model
    assert step.number == culprit
    assert step.comparison.old is before is result.steps[0].model
    assert all(pair.old is before.nodes[pair.old.id] for pair in step.comparison.pairs)
    assert [history.life.events[0].step for history in result.histories] == [step]


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_lineage_holds_together_between_unrelated_graphs(tmp_path_factory, seed):
    models = [random_model(seed + number // 2, 20) for number in range(5)]
    files = {f"{number}.json": storage.encode(model) for number, model in enumerate(models)}
    result = opscope.passes(folder(tmp_path_factory.mktemp("s"), files), blame="/./")
    for step, lives in result._series.lineage.lives.items():
        assert lives.keys() == step.model.nodes.keys()
        assert len(set(lives.values())) == len(lives)
        assert all(life.latest.node.op == step.model.nodes[id].op for id, life in lives.items())
    assert len(json.loads(result.text("json"))["blame"]) == len(result.histories)
    assert "ops match" in result.text()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("1_a.json 2_b.json 10_c.json", "a b c"),
        ("resnet50_9_fuse.json resnet50_10_fold.json", "fuse fold"),
        ("input_0.json fuse_1.json cse_2.json", "input_0 fuse_1 cse_2"),
        ("step9.json step10.json.gz", "step9 step10"),
        ("0009_pass_1.json 0010_pass_0.json", "pass_1 pass_0"),
    ],
)
def test_numbered_files(tmp_path, files, expected):
    content = graph("A")
    folder(
        tmp_path,
        {n: gzip.compress(content) if n.endswith("gz") else content for n in files.split()},
    )
    assert names(tmp_path) == names(sorted(tmp_path.iterdir())) == expected.split()


def test_ranks_and_runs_are_separate_graphs(tmp_path):
    files = [
        f"run_{run}/rank{rank}_step{n}.json" for run in (9, 10) for rank in (0, 1) for n in (1, 2)
    ]
    folder(tmp_path, {name: graph("Old" if "run_9" in name else "New") for name in files})
    graphs = opscope.passes(tmp_path).graphs
    assert graphs == [
        "run_10/rank0_step",
        "run_10/rank1_step",
        "run_9/rank0_step",
        "run_9/rank1_step",
    ]
    assert opscope.passes(tmp_path, graph="rank1_step").graphs[0] == "run_10/rank1_step"
    assert events(tmp_path, "op:Old") == []


def test_blame_goes_on_to_the_graph_that_has_the_op(tmp_path):
    big, small = graph("A", "B", "C"), graph("Rare")
    folder(tmp_path, {"a/0.json": big, "a/1.json": big, "b/0.json": graph("A"), "b/1.json": small})
    assert opscope.passes(tmp_path).graphs == ["a", "b"]
    assert opscope.passes(tmp_path, blame="op:Rare").graphs == ["b", "a"]


def test_listed_files_keep_their_order(tmp_path):
    folder(tmp_path, {"net50.json": graph("A"), "net18.json": graph("B"), "z.json": graph("C")})
    for order in (["net50", "net18"], ["z", "net18", "net50"]):
        assert names([tmp_path / f"{name}.json" for name in order]) == order


def test_other_files_are_counted_and_a_broken_dump_is_a_warning(cli, tmp_path):
    files = {
        "0_a.json": graph("A"),
        "1_b.json": graph("B")[:90],
        "2_c.json": b"",
        "3_d.json": graph("B"),
    }
    folder(
        tmp_path, files | {"0_a.dot": b"digraph { a -> b }", "notes.txt": b"hi", "1_b.png": b"\0"}
    )
    status, out, err = cli("passes", ".")
    assert status == 0
    assert "d (or 2 unreadable steps before it)" in out
    assert "3 files skipped" in out
    assert [line.split()[2] for line in err.splitlines()] == ["1_b.json:", "2_c.json:"]


def test_names_cannot_drive_the_terminal(tmp_path):
    folder(tmp_path, {"0_a.json": graph("A"), "1_\x1b[2J.json": graph("\x1b[3J")})
    for options in ({}, {"blame": "/./"}, {"full": True}):
        assert "\x1b" not in opscope.passes(tmp_path, **options).text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere: no such file or folder"),
        (["empty"], "no graphs among the 1 file of 'empty'"),
        (["empty/notes.txt"], "not a graph in a format"),
        ([BERT, "--graph", "x7"], "no graph matches 'x7'"),
        ([BERT, "--blame", "/(/"], "bad regex"),
        ([BERT, "--blame", ""], "the query is empty"),
        ([BERT, "-o", "a.doc"], "unknown output format"),
    ],
)
def test_trouble(cli, tmp_path, arguments, message):
    folder(tmp_path, {"empty/notes.txt": b"hello"})
    status, out, err = cli("passes", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_plugins_are_not_looked_up_for_each_file(tmp_path, monkeypatch, unknown_plugins):
    folder(tmp_path, {"0.json": graph("A")} | {f"{n}.log": b"hello" for n in range(9)})
    searches = []
    monkeypatch.setattr(
        "importlib.metadata.entry_points", lambda group: searches.append(group) or []
    )
    assert "9 files skipped" in opscope.passes(tmp_path).text()
    assert len(searches) == 1


def test_equal_files_are_read_once(tmp_path, monkeypatch):
    folder(tmp_path, {f"{n}.json": graph("A" if n < 20 else "B") for n in range(40)})
    decoded, decode = [], storage.decode
    monkeypatch.setattr(storage, "decode", lambda *given: decoded.append(given) or decode(*given))
    assert changed(tmp_path) == ["20"]
    assert len(decoded) == 2


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("broken", range(9))
def test_sharing_out_the_work_changes_nothing(tmp_path, monkeypatch, broken):
    monkeypatch.setattr(reading, "_FEWEST_BYTES_IN_A_JOB", 1)
    files = {f"{n}.json": graph("A", f"B{n // 2}", names=["a", f"b{n}"]) for n in range(9)}
    folder(tmp_path, files | {f"{broken}.json": b"{"})
    with ThreadPoolExecutor(3) as executor:
        shared = opscope.passes(tmp_path, blame="/./", executor=executor)
    assert shared.text("json") == opscope.passes(tmp_path, blame="/./").text("json")


@pytest.mark.parametrize("jobs", [2, 5])
def test_real_dumps_come_back_from_workers_as_they_were(monkeypatch, jobs):
    monkeypatch.setattr(reading, "_FEWEST_BYTES_IN_A_JOB", 1)
    dumps = corpus("passes/xla-attend")
    with ThreadPoolExecutor(jobs) as executor:
        shared, alone = opscope.passes(dumps, executor=executor), opscope.passes(dumps)
    assert [step.model for step in shared.steps] == [step.model for step in alone.steps]
    assert all(shared.text(format) == alone.text(format) for format in ("json", "html"))


def test_jobs_have_about_as_many_bytes_each():
    sizes = [4_000_000] * 5 + [1_000_000] * 40
    dumps = [SimpleNamespace(size=size) for size in sizes]
    jobs = reading._jobs(dumps, None, 3)
    assert [dump for job in jobs for dump in job.dumps] == dumps
    assert [sum(dump.size for dump in job.dumps) // 1_000_000 for job in jobs] == [21, 20, 19]
