import pytest

from opscope import OpscopeError
from tests.measure.profiles.making import FAULTS, as_json, report, span, times, trace, unplaced

HLO = FAULTS / "cost-profile-xla-gpu-origin/f.hlo"
BRANCHED = FAULTS / "cost-profile-xprof-rare-branch/f.hlo"
USUAL = {"dot.1": 600, "tanh.2": 200}


def named(kind, thread, name):
    return {"ph": "M", "name": kind, "pid": thread[0], "tid": thread[1], "args": {"name": name}}


def kernels(runs, thread=(1, 1), module="jit_f", **args):
    """Return the events of a GPU, from the op, the kernel and the time of each."""
    args |= {"hlo_module": module, "correlation_id": "1"}
    return [
        span("", kernel, 1000 * at, time, thread, hlo_op=op, **args)
        for at, (op, kernel, time) in enumerate(kernel for run in runs for kernel in run)
    ]


RUN = [("dot.1", "fill", 50), ("dot.1", "fill", 50), ("dot.1", "gemm", 500), ("tanh.2", "k", 200)]


@pytest.mark.parametrize(
    ("fault", "file", "expected"),
    [
        ("xla-gpu-origin", "trace.json", USUAL),
        ("xla-several-kernels", "trace.json", USUAL),
        ("xla-tpu-modules", "trace.json", USUAL),
        ("xprof-provenance", "op_profile.json", USUAL),
        ("xprof-rare-branch", "op_profile.json", USUAL | {"negate.3": 0.1}),
    ],
)
def test_known_faults(fault, file, expected):
    folder = FAULTS / f"cost-profile-{fault}"
    assert times(report(folder / "f.hlo", profile=folder / file)) == expected


def test_the_hosts_launches_and_other_devices_are_left_out():
    launches = [[(op, "hipLaunchKernel", 9) for op, _, _ in RUN]] * 3
    events = [named("process_name", (pid, 0), f"/device:GPU:{pid}") for pid in (2, 10)]
    events += [
        *kernels(launches, (1, 1)),
        *kernels([RUN[2:]], (10, 1)),
        *kernels([RUN] * 3, (2, 1)),
    ]
    found = report(HLO, profile=trace(events))
    assert times(found) == USUAL
    assert "median of 2 runs after a warm-up, on the first of 2 devices" in found["timed_by"]
    with pytest.raises(OpscopeError, match="launches of kernels but not their times"):
        report(HLO, profile=trace(kernels(launches)))


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([[("dot.1", "autotune", 900), *RUN], RUN, RUN], USUAL),
        ([RUN, RUN[1:], RUN, RUN], USUAL),
        ([RUN[:3]] * 4, {"dot.1": 600}),
    ],
    ids=["a kernel in the first run only", "a lost kernel", "one op"],
)
def test_a_gpus_runs_are_found_by_what_repeats(runs, expected):
    assert times(report(HLO, profile=trace(kernels(runs)))) == expected


def test_a_branch_that_ran_once_does_not_make_one_run_of_all():
    runs = [[("negate.3", "k", 5), *RUN], RUN, RUN]
    assert times(report(BRANCHED, profile=trace(kernels(runs)))) == USUAL


def test_a_tpu_counts_nested_ops_once_and_no_asynchronous_ones():
    lines = {(3, 2): "XLA Modules", (3, 3): "XLA Ops", (3, 4): "Async XLA Ops"}
    events = [named("thread_name", *line) for line in lines.items()]
    events += [named("process_name", (3, 0), "/device:TPU:0"), span("", "jit_f(1)", 0, 99, (3, 2))]
    events += [
        span("", "conditional.4", 1, 50, (3, 3), hlo_category="conditional"),
        span("", "negate.3", 2, 45, (3, 3), hlo_category="elementwise"),
        span("", "copy-start", 2, 90, (3, 4), hlo_category="copy"),
    ]
    found = report(BRANCHED, profile=trace(events))
    assert (found["time_us"], times(found)) == (50, {"conditional.4": 5, "negate.3": 45})


def test_on_a_cpu_an_op_that_waits_for_another_thread_has_no_time():
    events = [
        span("", "conditional.4", 1, 50, (1, 1), hlo_op="conditional.4", run_id="1"),
        span("", "negate.3", 2, 45, (1, 2), hlo_op="negate.3", run_id="1"),
    ]
    assert report(BRANCHED, profile=trace(events))["time_us"] == 45
    assert report(BRANCHED, profile=trace(events[:1]))["time_us"] == 50


def test_an_origin_outweighs_a_name_that_the_compiler_gave_to_another_op():
    event = span("", "k", 0, 7, hlo_op="tanh.2", tf_op="jit(f)/dot_general:")
    assert times(report(HLO, profile=trace([event]))) == {"dot.1": 7}


def test_another_program_is_refused_though_its_ops_have_the_same_names():
    with pytest.raises(OpscopeError, match="it has 'jit_g', but not 'jit_f'"):
        report(HLO, profile=trace(kernels([RUN], module="jit_g")))


def test_programs_of_one_name_are_told_apart_by_their_ops_or_refused():
    first = kernels([RUN], program_id="1")
    other = kernels([[("dot.1", "gemm", 9000), ("add.7", "k", 1)]], program_id="2")
    assert times(report(HLO, profile=trace(first + other))) == USUAL
    with pytest.raises(OpscopeError, match="same name and ops"):
        report(HLO, profile=trace(first + kernels([RUN], program_id="2")))


def node(name, microseconds, count, *children, program=None):
    xla = {"xla": {"expression": f"%{name} = ...", "programId": program}} if program else {}
    metrics = {"rawTime": microseconds * 1e6, "occurrences": count}
    return {"name": name, "metrics": metrics, "children": children} | xla


def test_an_op_profile_by_category_mixes_programs_and_counts_kernels():
    fused = node("inner", 1000, 5, program="1")
    ops = node("dot.1", 3000, 15, program="1"), node("tanh.2", 1000, 5, fused, program="1")
    group = node("ops", 13_050, 27, *ops, node("tanh.2", 9000, 7, program="2"))
    tree = node("by_category", 99_999, 0, group, node("IDLE", 86_949, 0))
    found = report(HLO, profile=as_json({"byCategory": tree}))
    assert (times(found), unplaced(found)) == (USUAL, {"ops that the profile leaves out": 10})


def test_an_op_profile_without_ops_is_refused():
    with pytest.raises(OpscopeError, match="no times of ops"):
        report(HLO, profile=as_json({"byProgram": node("by_program", 9, 0, node("IDLE", 9, 0))}))


def hlo(*lines, before=""):
    """Return a program of one matrix `x`, whose last line is its result."""
    body = "\n".join(["  %x = f32[8,8] parameter(0)", *lines[:-1], f"  ROOT {lines[-1]}"])
    main = f"ENTRY %main (x: f32[8,8]) -> f32[8,8] {{\n{body}\n}}\n"
    return f"HloModule jit_f\n\n{before}{main}".encode()


def line(name, op, origin):
    sizes = "lhs_contracting_dims={1}, rhs_contracting_dims={0}, " * op.startswith("dot")
    return f'%{name} = f32[8,8] {op}, {sizes}metadata={{op_name="jit(f)/{origin}"}}'


def on_a_cpu(runs):
    """Return a trace, from the time of each op in the run of each id."""
    ops = [(id, *op) for id, run in runs.items() for op in run.items()]
    return trace(
        [
            span("", name, 1000 * at, time, hlo_op=name, hlo_module="jit_f", run_id=str(id))
            for at, (id, name, time) in enumerate(ops)
        ]
    )


def test_a_dot_keeps_its_time_when_a_transpose_is_folded_into_it():
    written = hlo(
        line("a", "dot(%x, %x)", "dot_general"),
        line("t", "transpose(%a), dimensions={1,0}", "transpose"),
        line("b", "dot(%t, %x)", "dot_general"),
    )
    compiled = hlo(
        line("dot.1", "dot(%x, %x)", "transpose"), line("dot.2", "dot(%dot.1, %x)", "dot_general")
    )
    found = report(written, profile=on_a_cpu({1: {"dot.1": 90, "dot.2": 40}}), optimized=compiled)
    assert times(found) == {"a": 90, "b": 40}


def test_a_cpus_programs_of_one_name_are_told_apart_by_their_run_ids():
    other = USUAL | {"dot.1": 9000, "dot.9": 500}
    runs = {7: USUAL, -2_000_000_000: other, 8: USUAL, -1_999_999_999: other}
    assert times(report(HLO, profile=on_a_cpu(runs))) == USUAL
    larger = {"dot.1": 9000, "tanh.2": 500}
    with pytest.raises(OpscopeError, match="same name and ops"):
        report(HLO, profile=on_a_cpu({7: USUAL, 8: USUAL, 2_000_000_000: larger}))


@pytest.mark.parametrize(
    ("ran", "cause"),
    [
        (["fusion", "neg", "fusion.1"], "the model lacks 'fusion.1'"),
        (["neg"], "the model's 'fusion'"),
    ],
)
def test_a_compiled_program_must_have_the_ops_that_a_cpu_ran(ran, cause):
    compiled = hlo(
        "%neg = f32[8,8] negate(%x)",
        "%fusion = f32[8,8] fusion(%neg), kind=kLoop, calls=%fused",
        before="%fused (p: f32[8,8]) -> f32[8,8] {\n"
        "  %p = f32[8,8] parameter(0)\n  ROOT %tanh = f32[8,8] tanh(%p)\n}\n\n",
    )
    assert report(compiled, profile=on_a_cpu({1: {"neg": 1, "fusion": 2}}))["time_us"] == 3
    with pytest.raises(OpscopeError, match=cause):
        report(compiled, profile=on_a_cpu({1: dict.fromkeys(ran, 5)}))
