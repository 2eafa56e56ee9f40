"""The traits of PyTorch's ops, held to PyTorch's own schemas and to what its ops really do."""

import importlib

import pytest

import opscope
from opscope.ir.kinds import Kind
from opscope.ir.traits import is_pure
from opscope.readers.formats.torch import ops
from opscope.readers.formats.torch.ops import schemas
from opscope.readers.formats.torch.pt2.schema import ENUMS, FIELDS
from tests.helpers.support import op

TOUCH_ONLY_AUTOGRAD = ("detach_", "requires_grad_", "retain_grad")


def traits(name):
    return ops.Catalog().traits("", name)


@pytest.fixture(scope="module")
def overloads(torch):
    return list(importlib.import_module("tools.make_torch_schemas").overloads())


def test_the_table_has_every_schema(overloads):
    stale = [one for one in overloads if schemas.known(str(one)) != schemas.of_overload(one)]
    assert len(overloads) > 3000
    assert not stale, "run tools/make_torch_schemas.py"


def test_every_op_has_the_writes_aliases_and_effects_of_its_schema(torch, overloads):
    for overload in overloads:
        schema, known = overload._schema, traits(str(overload))
        declared = {one.name for one in schema.arguments if one.is_write}
        if overload.overloadpacket.__name__ not in TOUCH_ONLY_AUTOGRAD:
            assert declared <= set(known.writes), overload
        if overload.namespace == "aten" and not schema.name.endswith("_"):
            assert {role for role in known.writes if role[0] != "#"} <= declared, overload
        if overload.is_view:
            assert schema.arguments[0].name in known.aliases, overload
        if torch.Tag.nondeterministic_seeded in overload.tags:
            assert known.effects == ("random",), overload
        if "c10d" in overload.namespace:
            only_waits = "wait_tensor" in str(overload) or "_wrap_" in str(overload)
            assert known.effects == ("state" if only_waits else "communication",), overload
        assert not known.kind or known.kind in list(Kind), overload


def test_every_default_is_the_schemas(torch, overloads):
    enums = {"int64": 4, "contiguous_format": 0}  # as C++ numbers them
    for overload in overloads:
        known = traits(str(overload))
        declared = {one.name: one.default_value for one in overload._schema.arguments}
        scalars = {k: v for k, v in declared.items() if not isinstance(v, list | None)}
        assert {name: enums.get(value, value) for name, value in known.defaults} == scalars
        for name, element in known.element_defaults:
            assert all(item == element for item in declared[name]), overload


def test_the_enums_and_records_of_an_archive_are_pytorchs(torch):
    from torch._export.serde import schema, serialize

    for kind, members in {
        "as_scalar_type": serialize._SERIALIZE_TO_TORCH_DTYPE,
        "as_layout": serialize._SERIALIZE_TO_TORCH_LAYOUT,
        "as_memory_format": serialize._SERIALIZE_TO_TORCH_MEMORY_FORMAT,
    }.items():
        assert ENUMS[kind] == {int(n): str(m).removeprefix("torch.") for n, m in members.items()}
    for record, fields in FIELDS.items():
        assert fields >= getattr(schema, record).__dataclass_fields__.keys()


def test_each_method_that_returns_its_tensors_memory_is_an_alias(torch):
    names = {name for name in dir(torch.Tensor) if not name.startswith("_")}
    found = set()
    for name in names - {"backward", "share_memory_", "untyped_storage", "storage"}:
        tensor = torch.ones(2, 2)
        try:
            result = getattr(tensor, name)()
        except Exception:  # it takes arguments, or is no method
            continue
        if type(result) is torch.Tensor and result.layout == torch.strided:
            found |= {name} if result.data_ptr() == tensor.data_ptr() else set()
    assert {"t", "float", "contiguous", "zero_"} < found
    assert not [name for name in found if not (traits(name) and traits(name).aliases)]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("aten.max.dim", "reduce_max"),
        ("aten.max.other", "maximum"),
        ("aten.add_.Tensor", "add"),
        ("iadd", "add"),
        ("aten.lgamma.default", "elementwise"),
        ("aten.as_strided.default", "movement"),
        ("quantized_decomposed.dequantize_per_channel.default", "dequantize"),
        ("quantized_decomposed.quantize_per_tensor.tensor", "quantize"),
        ("_c10d_functional.all_gather_into_tensor.default", "all_gather"),
        ("higher_order.while_loop", "loop"),
    ],
)
def test_kinds(name, kind):
    assert traits(name).kind == kind


def test_a_custom_op_is_not_taken_for_its_namesake():
    assert traits("mylib.softmax.default") is None


@pytest.mark.parametrize(
    ("call", "name", "writes"),
    [
        ("torch.add(x, 1)", "add", False),
        ("torch.add(x, 1, out = x)", "add", True),
        ("torch.nn.functional.relu(x, inplace = False)", "relu", False),
        ("torch.nn.functional.relu(x, inplace = True)", "relu", True),
        ("torch.nn.functional.leaky_relu(x, 0.1, True)", "leaky_relu", True),
        ("torch.nn.functional.batch_norm(x, x, x, x, x, False, 0.1, 1e-05)", "batch_norm", False),
        ("torch.nn.functional.batch_norm(x, x, x, x, x, True, 0.1, 1e-05)", "batch_norm", True),
        ("torch.ops.mylib.f.default(x);  y = None", "mylib.f.default", True),
    ],
)
def test_some_ops_write_only_in_calls_that_say_so(call, name, writes):
    model = opscope.load(f'def forward(self, x: "f32[2]"):\n  y = {call}\n  return x\n'.encode())
    assert is_pure(model.traits_of(op(model, name))) != writes
