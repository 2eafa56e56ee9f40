"""HLO protobufs, against the text that XLA prints for the same module."""

import shutil

import pytest

import opscope
from opscope.readers.common.protobuf import delimited
from opscope.readers.formats.xla.proto.messages import schema
from tests.helpers.support import DATA, op

TEXT, PROTO = DATA / "hlo/rare.hlo.txt", DATA / "hlo/rare.hlo.pb"


def by_name(model):
    """XLA lists the computations in another order in each form, so ids differ."""
    ops = {it.name: (it.op, it.attributes, it.details, it.meaning) for it in model.nodes.values()}
    return ops, {it.name: (it.type, it.data, it.digest, it.details) for it in model.values.values()}


def edited(opcode, edit):
    module = schema().parse("Module", PROTO.read_bytes())
    edit(next(it for it in module.computations[-1].instructions if it.opcode == opcode))
    return module.SerializeToString()


@pytest.mark.parametrize("wrappers", [0, 1, 2], ids=["module", "HloProto", "HloSnapshot"])
def test_it_is_the_model_of_the_text(wrappers):
    content = PROTO.read_bytes()
    for _ in range(wrappers):
        content = delimited(1, content)
    assert by_name(opscope.load(content)) == by_name(opscope.load(TEXT))
    assert opscope.diff(TEXT, content).text().startswith("the same: ")


@pytest.mark.parametrize(
    ("opcode", "part"), [("tuple", ""), ("tuple", "shape"), ("cholesky", "cholesky")]
)
def test_an_unknown_field_makes_its_op_opaque_and_is_compared(opcode, part):
    def with_field(text):
        field = delimited(500, text)
        return edited(opcode, lambda it: getattr(it, part, it).MergeFromString(field))

    with pytest.warns(opscope.OpscopeWarning, match="field 500"):
        assert op(opscope.load(with_field(b"a")), opcode).meaning.unknown
        assert opscope.diff(with_field(b"a"), with_field(b"a")).same
        for other in with_field(b"b"), PROTO, TEXT:
            assert not opscope.diff(with_field(b"a"), other).same


def test_a_known_field_on_an_op_that_should_not_have_it_is_kept():
    model = opscope.load(edited("tuple", lambda it: setattr(it, "k", 3)))
    assert op(model, "tuple").meaning.unknown == ("k",)


def test_an_unknown_field_of_the_module_is_compared():
    with pytest.warns(opscope.OpscopeWarning, match="Module field 500"):
        assert not opscope.diff(PROTO, PROTO.read_bytes() + delimited(500, b"a")).same


def test_what_only_the_text_can_hold_weakens_the_verdict():
    text = TEXT.read_bytes().replace(b"rare,", b"rare, num_partitions=4,", 1)
    report = opscope.diff(text, PROTO).text()
    assert report.startswith("the same as far as the files say") and "num_partitions" in report
    assert not opscope.diff(text, TEXT).same


def test_an_operand_that_is_missing():
    with pytest.raises(opscope.OpscopeError, match="an operand of 'all' has the id 999"):
        opscope.load(edited("tuple", lambda it: it.operand_ids.append(999)))


@pytest.mark.parametrize("forms", [[PROTO], [PROTO, TEXT]])
def test_a_folder_of_dumps_has_each_step_once(tmp_path, forms):
    for step in "before_optimizations", "cpu_after_optimizations":
        for path in forms:
            ending = "hlo.pb" if path is PROTO else "txt"
            shutil.copy(path, tmp_path / f"module_0000.rare.{step}.{ending}")
    assert len(opscope.passes(tmp_path).steps) == 2
