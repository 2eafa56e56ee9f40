"""Run by `make test-frameworks`, in an environment that has MindSpore."""

import ast
import os
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import mindspore
import pytest
from mindspore import nn, ops

import opscope
from opscope.ir.traits import is_pure
from opscope.readers.formats.mindspore import MINDIR
from opscope.readers.formats.mindspore.ops import traits
from opscope.readers.input.source import opened
from tests.helpers.formulas import FORMULAS, SHAPE, idioms_in
from tests.helpers.manual import run_docs_example
from tests.helpers.support import op, sources, wiring

X = ops.ones((2, 8), mindspore.float32)


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(8, 8)
        self.relu = ops.ReLU().shard(((2, 1),))

    def construct(self, x):
        hidden = self.fc(x)
        if hidden.sum() > 0:
            return x - self.relu(hidden)
        return ops.tanh(hidden)


def test_a_cell_has_all_its_functions():
    model = opscope.load(Net(), args=(X,))
    assert len(model.graphs) >= 3
    assert op(model, "ReLU").strategy == "[[2, 1]]"
    assert model.scope_path(op(model, "BiasAdd").scope) == "fc"
    assert "ReLU" in sources(model, op(model, "Sub"))[1]


def test_a_cell_that_does_not_compile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MindSpore leaves a report in the working directory
    with pytest.raises(opscope.OpscopeError, match="could not compile Net"):
        opscope.load(Net(), args=(ops.ones((2, 5)),))


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
def test_every_fresh_dump_opens_and_the_last_agrees_with_its_dot(tmp_path):
    dumps = {"MS_DEV_SAVE_GRAPHS": "3", "MS_DEV_SAVE_GRAPHS_PATH": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-m", "tests.frameworks.test_mindspore"],
        env=os.environ | dumps,
        check=True,
    )
    paths = [*tmp_path.glob("*.ir"), *tmp_path.glob("*.dot")]
    assert len(paths) > 100
    assert all(opscope.load(path).graphs for path in paths)
    text, dot = (opscope.load(next(tmp_path.glob(f"*_validate_*.{end}"))) for end in ("ir", "dot"))
    assert wiring(text) == wiring(dot)


@cache
def primitives():
    """Return the class of each primitive as source, since a signature cannot be read back."""
    folder = Path(ops.__file__).parent
    files = [*folder.glob("operations/*.py"), folder / "auto_generate/gen_ops_prim.py"]
    statements = (one for file in files for one in ast.parse(file.read_bytes()).body)
    return {s.name: s for s in statements if isinstance(s, ast.ClassDef) and s.name[0] != "_"}


def written(primitive):
    for statement in primitive.body:
        match statement:
            case ast.Assign([ast.Name("__mindspore_signature__")], ast.Tuple(operands)):
                return tuple(n for n, one in enumerate(operands) if "RW_WRITE" in ast.unparse(one))
    return ()


def test_writes_are_those_of_mindspores_signatures():
    theirs = {name: written(primitive) for name, primitive in primitives().items()}
    theirs["Embedding"] = ()  # it writes only with max_norm, and then has a monad to say so
    assert sum(map(bool, theirs.values())) > 100
    ours = {name: traits("", name).writes for name in theirs}
    assert {
        name: writes for name, writes in theirs.items() if writes and ours[name] != writes
    } == {}


def test_no_op_with_a_hidden_effect_or_with_io_is_pure():
    sources = {name: ast.unparse(primitive) for name, primitive in primitives().items()}
    impure = [name for name, text in sources.items() if "side_effect_hidden" in text]
    impure += [name for name, text in sources.items() if "side_effect_io" in text]
    assert len(impure) > 20
    assert [name for name in impure if is_pure(traits("", name))] == []


if __name__ == "__main__":
    mindspore.set_context(mode=mindspore.GRAPH_MODE)
    Net()(X)


def test_the_example_in_the_docs(tmp_path):
    assert "net.svg" in run_docs_example("MindSpore", tmp_path, cell=Net(), x=X)


@pytest.mark.parametrize("name", FORMULAS)
def test_idioms_fold_and_near_misses_do_not(name):
    formula, expected = FORMULAS[name]
    formula, changes = partial(formula).func, partial(formula).keywords  # it compiles no partial

    class Formula(nn.Cell):
        def construct(self, x, y, z):
            return formula(Functions(), x, y, z, **changes)

    inputs = [ops.ones(SHAPE, mindspore.float32) for _ in range(3)]
    assert idioms_in(opscope.load(Formula(), args=inputs)) == expected


@mindspore.jit_class
class Functions:
    def __init__(self):
        self.sqrt, self.erf, self.tanh, self.exp = ops.sqrt, ops.erf, ops.tanh, ops.exp
        self.sigmoid, self.softmax, self.concat = ops.sigmoid, ops.softmax, ops.concat
        self.transpose, self.matmul = ops.transpose, ops.bmm
        self.mean, self.sum = ops.ReduceMean(keep_dims=True), ops.ReduceSum(keep_dims=True)


class Counting(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(8, 64, weight_init="ones", bias_init="zeros")
        self.total = mindspore.Parameter(ops.zeros((2, 64)), name="total", requires_grad=False)
        self.table = ops.ones((8, 64))

    def construct(self, x):
        ops.assign(self.total, ops.tanh(self.fc(x)))
        return ops.neg(self.total) + ops.matmul(x, self.table)


def verdict(old, new, **options):
    diff = opscope.diff(old, new, **options)
    return diff.text().partition(":")[0] if diff.same else "different"


def zeroed():
    cell = Counting()
    cell.fc.weight.set_data(ops.zeros((64, 8)))
    return cell


def test_the_weights_and_constants_of_cells_are_compared():
    assert verdict(Counting(), Counting(), args=(X,)) == "the same"
    assert verdict(Counting(), zeroed(), args=(X,)) == "different"
    (other := Counting()).table = ops.zeros((8, 64))
    assert verdict(Counting(), other, args=(X,)) == "different"
    assert not other.total.asnumpy().any()


def test_external_data_is_compared_and_named(tmp_path, monkeypatch):
    mindspore.export(Counting(), X, file_name=str(tmp_path / "whole"), file_format="MINDIR")
    monkeypatch.setattr(mindspore.train.serialization, "TOTAL_SAVE", 0)
    for name, cell in {"a": Counting(), "b": zeroed()}.items():
        mindspore.export(cell, X, file_name=str(tmp_path / name), file_format="MINDIR")
    a, b = tmp_path / "a_graph.mindir", tmp_path / "b_graph.mindir"
    assert (verdict(tmp_path / "whole.mindir", a), verdict(a, b)) == ("the same", "different")
    with opened(a) as source:
        assert MINDIR.reader.named_files(source) == ["a_variables/data_0"]
    (tmp_path / "b_variables/data_0").unlink()
    assert verdict(a, b) == "the same structure"


def test_a_slice_follows_an_assignment():
    drawn = opscope.draw(Counting(), args=(X,), from_="op:Tanh", depth="all").text("txt")
    assert "Neg(" in drawn and "BiasAdd(" not in drawn
