"""A change goes to the pass that made it, whatever the dump that first shows it is called."""

import opscope
from tests.helpers.support import DATA


def function(name, op, dialect="func"):
    body = f"%0 = stablehlo.{op} %x : tensor<4xf32>\n  return %0 : tensor<4xf32>"
    return f"{dialect}.func @{name}(%x: tensor<4xf32>) -> tensor<4xf32> {{\n  {body}\n}}"


def module(*functions):
    return "module {\n  " + "\n".join(functions).replace("\n", "\n  ") + "\n}"


def log(tmp_path, *dumps):
    banners = (f"// -----// IR Dump Before P: {name} //----- //\n{text}\n" for name, text in dumps)
    (path := tmp_path / "log.txt").write_text("".join(banners))
    return path


def changed(path, **options):
    return [step.name for step in opscope.passes(path, **options).steps if step.changed]


def test_a_pass_around_a_nested_pipeline():
    result = opscope.passes(DATA / "faults/passes-xla-nested-pipeline/dumps", blame="op:all-gather")
    (history,) = result.histories
    assert history.events[0].step.name == "spmd-partitioning"


def test_before_dumps_show_the_pass_before():
    path = DATA / "faults/passes-before-only-log/log.txt"
    assert [step.name for step in opscope.passes(path).steps] == ["before first", "first", "guilty"]
    assert changed(path) == ["guilty"]


def test_before_dumps_of_functions_show_the_last_pass_on_each(tmp_path):
    path = log(
        tmp_path,
        ("whole", module(function("f", "abs"), function("g", "abs"))),
        ("one", function("f", "abs")),
        ("two", function("f", "sine")),
        ("one", function("g", "tanh")),
        ("two", function("g", "tanh")),
        ("last", module(function("f", "cosine"), function("g", "tanh"))),
    )
    assert changed(path) == ["one @f", "whole @g", "two"]


def test_dumps_before_one_chosen_pass_blame_none(tmp_path):
    path = log(tmp_path, *(("cse", module(function("f", op))) for op in ("abs", "sine")))
    assert changed(path) == ["before cse"]


def test_the_inliner_owns_the_passes_that_it_runs(tmp_path):
    nested = "canonicalize ('func.func' operation: @f)"
    steps = ("inline", "abs"), (nested, "abs"), (nested, "sine"), ("cse", "tanh")
    path = log(tmp_path, *((name, module(function("f", op))) for name, op in steps))
    assert changed(path) == ["inline", "inline"]


def test_each_kernel_of_a_log_is_a_graph(tmp_path):
    kernels = ("add", "abs", "sine"), ("norm", "cosine", "tanh")
    path = log(
        tmp_path,
        *(
            (name, module(function(kernel, op)))
            for kernel, *ops in kernels
            for name, op in zip(("first", "last"), ops, strict=True)
        ),
    )
    assert sorted(opscope.passes(path).graphs) == ["log.txt/1 @add", "log.txt/2 @norm"]
    assert changed(path, graph="@add") == changed(path, graph="@norm") == ["first"]
