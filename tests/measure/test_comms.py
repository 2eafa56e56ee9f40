"""`comms` and the notation, on programs whose collectives were counted without opscope."""

import gzip
import json
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from math import prod

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opscope
from opscope.analysis.flow import Flow
from opscope.analysis.sharding import shardings_of
from opscope.ir.sharding import count_of
from opscope.readers.formats.xla.devices import groups_in
from tests.helpers.support import BUNDLED, DATA

SHARDED = DATA / "sharded"
ANSWERS = {
    name: it
    for name, it in json.loads((SHARDED / "answers.json").read_text()).items()
    if (SHARDED / name).exists()
}
ACCIDENT, GOOD = (SHARDED / f"jax_{it}.spmd.hlo.gz" for it in ("accident", "good"))
ORDER = [SHARDED / f"order_rank{it}.fx.txt" for it in "01"]


def listed(source, **options):
    return json.loads(opscope.comms(source, **options).text("json"))["collectives"]


def sizes(it):
    return it["kind"].replace("-", "_"), it["group_size"], it["operand_bytes"], it["result_bytes"]


def rank(*calls, shape="4, 8"):
    """Return a printed graph that makes these calls of functional collectives on its input."""
    lines = (
        f'        c{at}: "f32[{shape}]" = torch.ops._c10d_functional.{it}'
        for at, it in enumerate(calls)
    )
    head = f'class step(torch.nn.Module):\n    def forward(self, x: "f32[{shape}]"):'
    return "\n".join([head, *lines, "        return x\n"]).encode()


def reduce(group="0", how="sum"):
    return f"all_reduce.default(x, '{how}', '{group}')"


@pytest.mark.parametrize("name", ANSWERS)
def test_kinds_groups_and_bytes_are_those_counted(name):
    halves = [ANSWERS[name].get(it) for it in ("forward", "backward")]
    expected = [
        it for half in filter(None, [*halves, ANSWERS[name]]) for it in half.get("collectives", ())
    ]
    paths = [SHARDED / name, *(it for it in ORDER if "order" in name and it.name != name)]
    report = json.loads(opscope.comms(paths).text("json"))
    found = report["ranks"][name == "order_rank1.fx.txt"]["collectives"]
    assert [*map(sizes, found)] == [*map(sizes, expected)]
    assert any(it["waste"] for it in found) == ("accident" in name)


def test_both_gathers_of_the_accident_are_traced_to_the_constraint():
    found = listed([ACCIDENT, SHARDED / "jax_accident.stablehlo.mlir.gz"])
    blamed = [it for it in found if it["constraint"]]
    assert [(it["kind"], it["axes"], it["constraint"][-14:]) for it in blamed] == 2 * [
        ("all_gather", ["model"], "make_jax.py:23")
    ]
    assert blamed[1]["shardings"] == ["8/data × 32 × 256/model", "8/data × 32 × 256"]


def test_the_accident_in_pytorch_is_traced_to_the_layer_that_gathers():
    found = listed([*SHARDED.glob("torch_tp_accident*")])
    gather = next(it for it in found if it["kind"] == "all_gather")
    assert gather["why"].startswith("4 × 16 × 128/x from linear_2 meets the constraint 4×16×128 at")


def test_against_lists_only_what_is_new(cli):
    assert [it.kind for it in opscope.comms(ACCIDENT, against=GOOD).grown] == 2 * ["all_gather"]
    pairs = (ACCIDENT, GOOD), (GOOD, ACCIDENT), (GOOD, GOOD)
    assert [cli("comms", new, "--against", old).status for new, old in pairs] == [1, 0, 0]


def test_against_lists_what_is_larger():
    found = opscope.comms(rank(reduce(), shape="8, 8"), against=rank(reduce()))
    assert "larger: it had 128 B" in found.text()


def test_ranks_that_disagree_are_named(cli):
    status, out, _ = cli("comms", *ORDER)
    assert status == 1
    assert re.search(r"rank 0: .*\(256 bytes\).*\n +rank 1: .*\(512 bytes\)", out)


@pytest.mark.parametrize(
    ("other", "what"),
    [
        (rank(reduce(), reduce("1"), shape="8, 8"), "different collectives"),
        (rank(reduce(how="max"), reduce("1")), "different collectives"),
        (rank(reduce("1"), reduce()), "wait in different groups"),
        (rank(reduce(), reduce("1"), reduce()), "no more collectives"),
        (rank(reduce(), reduce("1")).replace(b"f32", b"f16"), "different collectives"),
    ],
    ids=["size", "reduction", "order", "count", "dtype"],
)
def test_each_kind_of_disagreement_is_found(other, what):
    usual = rank(reduce(), reduce("1"))
    assert opscope.comms([usual, usual]).agree
    assert what in opscope.comms([usual, other]).first_difference.what


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_equal_ranks_show_once_on_any_executor(tmp_path, pool):
    for at in range(24):
        (tmp_path / f"rank_{at}.txt").write_bytes(rank(reduce(how="max" if at == 23 else "sum")))
    with pool(2) as executor:
        found = opscope.comms(tmp_path, executor=executor)
    assert found.text() == opscope.comms(tmp_path).text()
    assert [it.ranks for it in found.first_difference.sides] == [[*range(23)], [23]]
    assert "ranks 0\N{EN DASH}22" in found.text()


def test_a_value_that_is_gathered_twice_is_waste():
    gather = "all_gather_into_tensor.default(x, 2, '0')"
    assert [bool(it["waste"]) for it in listed(rank(gather, gather))] == [False, True]


def test_an_asynchronous_pair_is_one_collective():
    hlo = b"""HloModule m, is_scheduled=true, num_partitions=4
    ENTRY e {
      x = f32[2,8] parameter(0)
      s = (f32[2,8], f32[8,8]) all-gather-start(x), channel_id=1, replica_groups={{0,1,2,3}},
        dimensions={0}, use_global_device_ids=true
      ROOT d = f32[8,8] all-gather-done(s)
    }"""
    assert [*map(sizes, listed(hlo))] == [("all_gather", 4, 64, 256)]


@given(st.lists(st.integers(1, 4), min_size=2, max_size=2))
def test_all_spellings_of_groups_are_one(shape):
    rows, columns = shape
    by_column = tuple(tuple(range(at, rows * columns, columns)) for at in range(columns))
    spellings = (
        by_column[::-1],
        f"[{columns},{rows}]<=[{rows},{columns}]T(1,0)",
        f"mesh['a'={rows},'b'={columns}] {{'a'}}",
    )
    assert {*map(groups_in, spellings)} == {by_column}


def test_groups_along_a_mesh_with_its_own_order_of_devices():
    hlo = b"""HloModule m, is_scheduled=true, num_partitions=8
    ENTRY e {
      x = f32[2] parameter(0)
      ROOT g = f32[8] all-gather(x), channel_id=1, use_global_device_ids=true, dimensions={0},
        replica_groups=mesh['a'=4,'b'=1,'c'=2], device_ids=([2,4]T(1,0)) {'a'}
    }"""
    assert opscope.comms(hlo).collectives[0].exchange.devices == ((0, 1, 2, 3), (4, 5, 6, 7))


def test_groups_that_an_earlier_release_stored_as_a_list_are_understood():
    assert groups_in((2, "2]<=[4")) == ((0, 1), (2, 3))


@pytest.mark.parametrize("name", ["good", "accident"])
def test_the_whole_sizes_of_products_are_those_before_partitioning(name):
    before = gzip.decompress((SHARDED / f"jax_{name}.stablehlo.mlir.gz").read_bytes()).decode()
    results = re.findall(r"dot_general .*-> tensor<([\dx]+)xf32>", before)
    expected = {prod(map(int, it.split("x"))) for it in results}
    model = opscope.load(SHARDED / f"jax_{name}.spmd.hlo.gz")
    shardings = shardings_of(Flow(model))
    dots = shardings.keys() & {it.results[0] for it in model.nodes.values() if it.op == "dot"}
    found = [model.values[id].type.size * prod(map(count_of, shardings[id].splits)) for id in dots]
    assert len(found) >= 20 and {*found} <= expected


@pytest.mark.parametrize(
    ("path", "options", "words"),
    [
        (
            SHARDED / "jax_accident.stablehlo.mlir.gz",
            {},
            ["8/data × 32 × 64", "mesh data=2, model=4"],
        ),
        (
            SHARDED / "jax_accident.stablehlo.mlir.gz",
            {"depth": "all"},
            ["reshards 8/data × 32 × 256/model"],
        ),
        (
            SHARDED / "jax_accident.propagated.hlo.gz",
            {"depth": "all", "detail": "full"},
            ["shard = 4×32×64", "0 1 2 3"],
        ),
        (ACCIDENT, {"depth": 1}, ["1 all-gather · 131 kB", "1 all-reduce · 32.8 kB"]),
        (GOOD, {"depth": "all"}, ["partial sum over y", "over y · 32.8 kB"]),
        (ACCIDENT, {"heat": "comms"}, ["bytes in collectives: 590 kB"]),
        (BUNDLED / "mindspore/shard/21_validate_0552.ir", {}, ["4/2 × 8", "8 × 16/2"]),
    ],
)
def test_pictures_say_how_values_are_split_and_what_is_sent(path, options, words):
    text = opscope.draw(path, **options).text("txt")
    assert [it for it in words if it not in text] == []


def test_the_device_configurations_of_onnx_have_the_notation():
    import onnx

    graph = "net (float[4, 8] x) => (float[4, 8] y) { y = Relu(x) }"
    model = onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["": 21]> {graph}')
    model.configuration.add(name="two", num_devices=2)
    placed = model.graph.node[0].device_configurations.add(configuration_id="two")
    spec = placed.sharding_spec.add(tensor_name="x", device=[0, 1])
    spec.sharded_dim.add(axis=-1).simple_sharding.add(dim_value=8, num_shards=2)
    assert "4 × 8/2" in opscope.draw(model).text("txt")


def test_a_query_finds_what_is_split_over_an_axis(cli):
    path = SHARDED / "jax_accident.propagated.sdy.mlir.gz"
    found = {
        it: cli("find", path, f"op:tanh sharding:{it}").status
        for it in ("model", "mod", "replicated")
    }
    assert found == {"model": 0, "mod": 1, "replicated": 1}


def test_cost_says_what_goes_between_devices():
    assert "590 kB go between devices in 10 collectives" in opscope.cost(ACCIDENT).text()


def test_two_dumps_of_one_rank_are_refused(cli):
    status, _, err = cli("comms", *SHARDED.glob("torch_*rank_0*"))
    assert status == 2 and "are both of rank 0" in err
