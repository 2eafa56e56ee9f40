"""A quick, seeded run of tools/fuzz.py, and what its long runs found."""

import re
from collections import Counter
from random import Random

import pytest

import opscope
from opscope.layout.levels import Level
from opscope.layout.planning.plan import make_plan
from opscope.readers import registry
from tests.helpers.support import DATA, corpus, op
from tools import fuzz

ROUNDS = 100


def exercise(content, parser, random):
    with fuzz.time_limit(10):
        return fuzz.exercise(content, parser, random)


@pytest.fixture(scope="module")
def samples():
    return fuzz.samples([DATA])


@pytest.mark.parametrize("parser", [*registry.names(), "log"])
def test_a_damaged_file_gives_a_picture_or_a_clear_error(samples, parser):
    random, weights = Random(0), [1 / len(sample) for sample in samples[parser]]
    outcomes = Counter(
        exercise(fuzz.mutate(sample, random), parser, random)
        for sample in random.choices(samples[parser], weights, k=ROUNDS)
    )
    assert outcomes[True] and outcomes[False]


def test_the_time_limit_stops_a_search_that_would_take_days():
    with pytest.raises(fuzz.TooSlow), fuzz.time_limit(0.05):
        re.match("(a+)+b", "a" * 60)


def test_half_a_letter_in_fx_text_is_spelled_out():
    model = opscope.load(b'def forward(self, x: "f32[1]"):\n y = f(x, k="\\ud800")\n return y')
    assert op(opscope.load(opscope.draw(model).bytes("json")), "f").attributes == {"k": "\\ud800"}


@pytest.mark.parametrize("odd", [b"7", b"null", b'"\\ud800"'])
def test_json_whose_names_are_not_text_is_refused(odd):
    content = corpus("paddle/while_cond.json").read_bytes()
    with pytest.raises(opscope.OpscopeError, match="Paddle PIR JSON that is damaged"):
        opscope.load(re.sub(rb'"(transpose_x|transpose_y)"', lambda _: odd, content))


def test_saved_json_whose_graphs_share_an_input_is_refused():
    model = opscope.load(DATA / "onnx/control_flow_nested.onnx")
    model.graphs[1].inputs.append(model.main.inputs[0])
    with pytest.raises(opscope.OpscopeError, match="listed as an input twice"):
        opscope.load(opscope.draw(model).bytes("json"))


def test_ops_with_thousands_of_operands_and_results_are_laid_out():
    """Comparing each edge with each would take an hour."""
    graph, results = opscope.Builder(), [f"r{n}" for n in range(10_000)]
    graph.op("split", [graph.input("x")], results)
    graph.output(graph.op("join", results[::-1]), graph.op("join", results))
    with fuzz.time_limit(60):
        assert opscope.draw(graph).text("svg").count('class="edge"') == 20_003


def test_the_search_is_bounded_by_what_upward_edges_unfold_to():
    def effort(target):
        links = tuple((0, 0, target, port) for port in range(2500))
        return make_plan(Level((True, True), frozenset(), links, 0, 0), [None] * 2, None, 12).effort

    assert (effort(target=1), effort(target=0)) == (12, 3)  # a loop has four segments


@pytest.mark.parametrize("format", ["json", "dot"])
def test_a_graph_that_quotes_the_banner_of_a_log_is_no_log(format):
    graph = opscope.Builder()
    graph.output(graph.op("*** IR Dump After A ***", [graph.input("x")]))
    again = opscope.load(opscope.draw(graph).bytes(format))
    assert "*** IR Dump After A ***" in opscope.draw(again).text("txt")


RUN = 300_000
MINDSPORE = "# IR entry: @f\nsubgraph @f() {\n  Return(1)\n}\n"


@pytest.mark.parametrize(
    ("before", "piece", "after"),
    [
        ("digraph { a [label=<", "<td>", ">] }"),
        ("digraph { a [label=<<table>", "<br ", "</table>>] }"),
        ("digraph { a } digraph a", " ", "b { a }"),
        ('HloModule m\ne {\na = f32[] iota(), k="', '\\"', "\n}"),
        ("HloModule m\ne {\na = f32[] iota(), k=", "1", "x\n}"),
        ('{\n(%0) = "pd_op.a" () -> tensor<', "1x", "?>\n}"),
        ('%0 = "a.b"() : () -> tensor<!quant.uniform<i8:f32, ', "2", ">>"),
        ('"a.b"()', " ", "? : () -> ()"),
        ("func.func @f()", " ", '? {\n"a.b"() : () -> ()\n}'),
        ("func.func @f(%a: f32", " ", '?) {\n"a.b"() : () -> ()\n}'),
        ("{ lambda ; a. let ", "\nf_ a", "\nin (a,) ?"),
        ("{ lambda ; a. let b = f[k=", "(", "] a in (b,) }"),
        ("{ lambda ; a. let b = f[k=", "let ", "] a in (b,) }"),
        ("{ lambda ; a. let b = f a", " # a:1", "\n in (b,) }"),
        ("{ lambda ; a. let b = f[k=", " at 0x", "] a in (b,) }"),
        ("{ lambda ; a. let b = f[k=", "a", " { lambda ; . let in () }] a in (b,) ?"),
        ("{ lambda ; a. let b = f[\n k=", "\n ", "?"),
        ("{ lambda ; a. let ", "b ", "? in (b,) }"),
        (f"{MINDSPORE}subgraph @g", "()", "?\n"),
    ],
    ids=lambda text: text[-12:],
)
def test_a_long_run_is_not_scanned_again_from_each_character(before, piece, after):
    """That would take minutes or days."""
    short, long = (
        exercise((before + piece * count + after).encode(), "log", Random(0)) for count in (3, RUN)
    )
    assert long == short


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("tensorrt/joined.graph.json", b'"RELU"'),
        ("keras/siamese.json", b'"tanh"'),
        ("onnx/scaled.json", b'"name"'),
    ],
)
def test_half_a_letter_in_json_is_damage(name, word):
    with pytest.raises(opscope.OpscopeError, match="damaged"):
        opscope.load((DATA / name).read_bytes().replace(word, b'"\\ud800"'))


def test_true_is_no_size():
    content = (DATA / "keras/siamese.json").read_bytes().replace(b"[null, 6]", b"[true, 6]")
    with pytest.raises(opscope.OpscopeError, match="a shape is"):
        opscope.load(content)
