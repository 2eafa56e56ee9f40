import gzip
import os
import tarfile

import pytest

import opscope
from tests.helpers.support import DATA, op, sources

FILES = DATA / "tensorflow"
GRAPPLER = DATA / "passes/grappler.tar.gz"


def test_text_and_binary_are_the_same_to_the_last_weight():
    diff = opscope.diff(*(FILES / f"resnetish_frozen.{it}" for it in ("pb", "pbtxt")), weights=True)
    assert str(diff).strip() == "the same: 59 ops"


def test_a_signature_names_the_ends_and_leaves_out_save_and_restore():
    model = opscope.load(FILES / "while_cond_saved_model")
    assert [model.values[id].name for id in model.main.outputs] == ["output_0"]
    assert op(model, "SaveV2")
    shown, everything = (opscope.draw(model, depth=it).text("txt") for it in (None, "all"))
    assert "outside serving_default left out" in shown and "saver_filename" not in shown
    assert "SaveV2" in everything
    assert "SaveV2" in opscope.draw(model, mark="op:SaveV2").text("txt")


def test_a_variable_is_a_row_of_the_op_that_uses_it_two_calls_down():
    assert "filter 3×3×3×4" in opscope.draw(FILES / "resnetish_saved_model").text("txt")


def test_a_slice_follows_a_loop_of_version_1_round_its_cycle():
    text = opscope.draw(FILES / "v1_training_loop.pbtxt", to="name:loss", depth="all").text("txt")
    assert all(f"{name}(" in text for name in ("NextIteration", "LoopCond", "MatMul"))
    assert "ResourceApplyGradientDescent" not in text


def test_a_function_refers_to_results_by_the_names_of_their_arguments():
    model = opscope.load(b"""
        node { name: "x" op: "Placeholder" }
        node { name: "y" op: "top" input: "x" }
        library { function {
          signature { name: "top" input_arg { name: "a" } output_arg { name: "b" } }
          node_def { name: "k" op: "TopKV2" input: "a" input: "a" }
          node_def { name: "c" op: "Cast" input: "k:indices:0" }
          ret { key: "b" value: "c:y:0" }
        } }""")
    assert op(model, "Cast").operands == op(model, "TopKV2").results[1:]
    assert sources(model, op(model, "top")) == ["x"] and op(model, "top").bodies


def test_a_result_that_a_constant_lacks_is_not_taken_for_the_one_it_has():
    def graph(reference):
        value = 'attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1 } } }'
        nodes = f'node {{ name: "c" op: "Const" {value} }} '
        return (nodes + f'node {{ name: "y" op: "Neg" input: "{reference}" }}').encode()

    assert opscope.diff(graph("c"), graph("c:0")).same
    with pytest.warns(match="'c'"):
        assert not opscope.diff(graph("c"), graph("c:0x")).same


def test_a_fault_in_a_text_has_its_line():
    with pytest.raises(opscope.OpscopeError, match=r"line 2, column \d+: .*colour"):
        opscope.load(b'node { name: "x"\n colour: "red" }')


def test_grapplers_dumps_are_in_the_order_of_their_times():
    result = opscope.passes(GRAPPLER, blame="op:_FusedConv2D")
    changed = [step.name for step in result.steps[1:] if step.comparison]
    assert changed[0] == "model_pruner" and changed[-2:] == ["remapper", "dependency_optimizer"]
    assert "made _FusedConv2D from Conv2D, BiasAdd, Relu" in str(result)
    assert all(step.file.startswith(str(GRAPPLER)) for step in result.steps)


@pytest.mark.parametrize("time_of", [lambda _: 10**9, lambda number: 10**9 + number])
def test_lost_times_are_owned_up_to(tmp_path, time_of):
    with tarfile.open(GRAPPLER) as archive:
        files = sorted((it for it in archive if it.isfile()), key=lambda it: it.name)
        for number, member in enumerate(files):
            (path := tmp_path / member.name.partition("/")[2]).write_bytes(
                archive.extractfile(member).read()
            )
            os.utime(path, (time_of(number),) * 2)
    with pytest.warns(opscope.OpscopeWarning, match="may be out of order"):
        opscope.passes(tmp_path)


def test_a_damaged_tar_is_refused(tmp_path):
    (path := tmp_path / "dumps.tar.gz").write_bytes(GRAPPLER.read_bytes()[:900])
    with pytest.raises(opscope.OpscopeError, match=r"dumps\.tar\.gz: cannot unpack"):
        opscope.passes(path)


def test_a_saved_model_is_counted_from_a_pipe():
    file = FILES / "while_cond_saved_model/saved_model.pb"
    read_end, write_end = os.pipe()
    with os.fdopen(write_end, "wb") as pipe:
        pipe.write(gzip.compress(file.read_bytes()))
    with os.fdopen(read_end, "rb") as pipe, pytest.warns(opscope.OpscopeWarning, match="signature"):
        assert opscope.cost(pipe).flops == opscope.cost(file).flops > 0
