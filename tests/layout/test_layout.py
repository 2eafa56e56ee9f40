from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.layout_quality import crossings
from opscope.layout import ROOT, Box, Edge, engine, graphviz, lay_out, place
from opscope.layout.planning import plan
from tests.helpers.geometry import check_layout, overlap
from tests.helpers.support import need


def random_problem(seed, size, cyclic):
    random, boxes, groups = Random(seed), [], [ROOT]
    for index in range(size):
        group = random.random() < 0.2
        size = random.randrange(40, 200), random.randrange(15, 90)
        boxes.append(Box(*size, random.choice(groups[-3:]), group, random.random() < 0.7))
        groups += [index] * group
    cards = [index for index, box in enumerate(boxes) if not box.group]
    edges, outputs = [], dict.fromkeys(cards, 0)
    for at, target in enumerate(cards):
        sources = cards if cyclic else cards[:at]
        for port in range(random.randrange(4) if sources else 0):
            source = random.choice(sources)
            out_port = random.randrange(min(outputs[source] + 1, 3))
            outputs[source] = max(outputs[source], out_port + 1)
            edges.append(Edge(source, out_port, target, port))
    for card, count in outputs.items():
        boxes[card].labels = (random.randrange(60),) * count * (count == 1)
    return boxes, edges


@settings(max_examples=250)
@given(st.integers(0, 2**32), st.integers(0, 40), st.booleans())
def test_any_nested_graph_is_laid_out_cleanly(seed, size, cyclic):
    boxes, edges = random_problem(seed, size, cyclic)
    layout = lay_out(boxes, edges)
    check_layout(boxes, edges, layout)
    assert lay_out(boxes, edges) == layout


def test_a_chain_is_one_straight_line():
    boxes = [Box(width, 20) for width in (50, 120, 80)]
    layout = lay_out(boxes, [Edge(0, 0, 1, 0), Edge(1, 0, 2, 0)])
    assert {step[0] for route in layout.routes for step in route} == {60}


def test_operand_order_is_met_by_moving_the_sources():
    edges = [Edge(0, 0, 3, 2), Edge(1, 0, 3, 0), Edge(2, 0, 3, 1)]
    layout = lay_out([Box(90, 20)] * 4, edges)
    assert layout.rects[1].x < layout.rects[2].x < layout.rects[0].x
    assert crossings(layout, edges) == 0


def test_a_crossing_that_operand_order_forces_is_counted():
    edges = [Edge(0, 0, 2, 0), Edge(1, 0, 2, 1), Edge(1, 0, 3, 0), Edge(0, 0, 3, 1)]
    assert crossings(lay_out([Box(90, 20)] * 4, edges), edges) in (1, 2)


def test_consumers_share_one_trunk():
    chain = [Edge(index, 0, index + 1, 0) for index in range(12)]
    taps = [Edge(0, 0, index, 1) for index in range(2, 13)]
    assert lay_out([Box(60, 20)] * 13, chain + taps).width < 60 + 3 * 30


def test_off_centre_ports_do_not_add_up_to_a_staircase():
    boxes, edges = [], []
    for layer in range(200):
        boxes += [Box(100, 20), Box(100, 20)]
        fork, branch = 2 * layer, 2 * layer + 1
        edges += [
            Edge(fork, 0, branch, 0),
            Edge(fork, 0, fork + 2, 0),
            Edge(branch, 0, fork + 2, 1),
        ]
    assert lay_out([*boxes, Box(100, 20)], edges).width < 450


def test_equal_groups_are_planned_once(monkeypatch):
    plans = []
    real = engine.make_plan
    monkeypatch.setattr(engine, "make_plan", lambda *given: plans.append(1) or real(*given))
    boxes, edges = [Box(40, 20)], []
    for _ in range(50):
        group = len(boxes)
        boxes += [Box(30, 20, group=True), Box(40, 20, group), Box(40, 20, group)]
        edges += [Edge(group - 1, 0, group + 1, 0), Edge(group + 1, 0, group + 2, 0)]
    lay_out(boxes, edges)
    assert len(plans) == 3  # the root, the last group (which has no exit), and all the others


def test_deep_nesting_needs_no_recursion():
    boxes = [Box(10, 10, depth - 1, group=True) for depth in range(3000)]
    boxes += [Box(40, 20, 2999), Box(40, 20)]
    assert lay_out(boxes, [Edge(3001, 0, 3000, 0)]).height > 3000 * 10


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(0, 15))
def test_graphviz_places_the_same_boxes(seed, size):
    need("pygraphviz")
    boxes, edges = random_problem(seed, size, cyclic=False)
    layout = graphviz.lay_out(boxes, edges)
    cards = [rect for rect, box in zip(layout.rects, boxes, strict=True) if not box.group]
    assert [rect[2:] for rect in cards] == [(b.width, b.height) for b in boxes if not b.group]
    assert not any(overlap(a, b) for at, a in enumerate(cards) for b in cards[:at])
    assert all(len(route) > 1 for route in layout.routes)


def shared_operand(users):
    """A row of ops, each with a source of its own on the left and the same one on the right."""
    own = [Edge(user, 0, users + 1 + user, 0) for user in range(users)]
    shared = [Edge(users, 0, users + 1 + user, 1) for user in range(users)]
    return [Box(61.3, 20)] * (2 * users + 1), own + shared


def test_a_fan_that_others_pass_through_is_crossed_once_by_each():
    boxes, edges = shared_operand(7)
    layout = lay_out(boxes, edges)
    check_layout(boxes, edges, layout)
    assert crossings(layout, edges) == 6  # as curves, it takes 12


def test_a_fan_that_nothing_crosses_keeps_its_curves():
    routes = lay_out([Box(60, 20)] * 5, [Edge(0, 0, user, 0) for user in range(1, 5)]).routes
    assert all(sum(len(step) > 2 for step in route) <= 1 for route in routes)


def flat_problem(seed):
    random = Random(seed)
    edges = [
        Edge(random.randrange((target + 1) // 2), 0, target, port)
        for target in range(1, 24)
        for port in range(random.randint(1, 2))
    ]
    return [Box(random.uniform(50, 120), 20) for _ in range(24)], edges


def test_a_layout_changes_only_to_save_crossings(monkeypatch):
    problems = [flat_problem(seed) for seed in range(12)]
    best = [lay_out(*problem) for problem in problems]
    monkeypatch.setattr(plan, "untangled", lambda layers, rows, ports: rows)
    tangled = [lay_out(*problem) for problem in problems]
    monkeypatch.setattr(place, "find_buses", lambda lines: {})
    plain = [lay_out(*problem) for problem in problems]
    for better, worse in ((best, tangled), (tangled, plain)):
        assert better != worse
        for (_, edges), new, old in zip(problems, better, worse, strict=True):
            assert new == old or crossings(new, edges) < crossings(old, edges)
