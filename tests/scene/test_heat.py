import re
from itertools import pairwise

import pytest

import opscope
from opscope import OpscopeError, OpscopeWarning
from opscope.scene.theme import HEAT_TONES, THEMES
from tests.helpers.support import DATA, Svg

BERT = DATA / "numbers/bert.onnx"


def leaves(svg):
    """The lines of each card that is no frame, which has its number in its title."""
    return [Svg.text_of(box) for box in (*svg.ops, *svg.groups)]


@pytest.mark.parametrize("depth", [None, 0, 2, "all"])
@pytest.mark.parametrize("style", ["model", "dag"])
def test_the_cards_add_up_whatever_is_open(depth, style):
    numbers = dict.fromkeys(opscope.load(BERT).nodes, 1)
    svg = Svg(BERT, heat=numbers, depth=depth, style=style)
    lines = (line for card in leaves(svg) for line in card[1:])
    found = (re.match(r"(?:\+ )?(\d+) (?:·|of other modules)", line) for line in lines)
    # One op of the closed `embeddings` is folded into the closed `encoder`, and both cards say so.
    twice = (style, depth) == ("model", 0)
    assert sum(int(number[1]) for number in found if number) == len(numbers) + twice


PROFILED = {
    "profile": DATA / "numbers/bert_honest.profile.json",
    "optimized": DATA / "numbers/bert_honest.onnx",
}


def test_what_is_folded_into_a_card_counts_in_its_own_module():
    text = opscope.draw(BERT, **PROFILED).text("txt")
    assert "encoder · BertEncoder   732 µs" in text
    assert re.search(r"Attention .* 285 µs .* \+ 100 µs of other modules", text)
    assert opscope.cost(BERT, scope="encoder", **PROFILED).time_us == pytest.approx(732)
    assert "732 µs in this slice" in opscope.draw(BERT, scope="encoder", **PROFILED).text("txt")


def test_the_hot_group_opens_and_a_cold_one_does_not():
    svg = Svg(BERT, heat={"node_embedding": 1})
    assert "1 · 100%" in svg.card("Gather")
    assert not any("Attention" in text for text in svg.texts)


def test_an_uneven_repeat_says_so():
    texts = Svg(BERT, heat={"node_softmax": 1, "node_softmax_1": 4}).texts
    assert any("uneven: block 2 of 2 has 4.0× the median" in text for text in texts)
    assert not any("uneven" in text for text in Svg(BERT, heat="flops").texts)


@pytest.mark.parametrize("format", ["svg", "dot", "mmd", "txt"])
def test_each_format_has_the_legend(format):
    assert "168 kFLOP in all" in opscope.draw(BERT, heat="flops").text(format)


def test_a_profile_is_painted_as_time_with_what_is_on_no_op():
    texts = Svg(BERT, profile=DATA / "numbers/bert_honest.profile.json").texts
    assert "Share of time: 5.09 ms in all, of which 5.2% is on no op" in texts


def test_a_call_shows_what_it_costs():
    svg = Svg(DATA / "onnx/local_functions.onnx", heat="flops", depth="all")
    blocks = [Svg.text_of(box) for box in svg.ops if box.get("data-op") == "Block"]
    assert ["149 kFLOP · 26%" in card for card in blocks] == [True] * 3


def test_what_is_not_counted_is_marked():
    with pytest.warns(OpscopeWarning, match="give --dim batch=N"):
        assert "not counted" in Svg(DATA / "corpus/paddle/conv_bn_fc.json", heat="flops").texts


def test_numbers_from_a_csv(tmp_path):
    (path := tmp_path / "errors.csv").write_text("op;error\nnode_embedding;0,25\ntypo;1\n")
    with pytest.warns(OpscopeWarning, match="no op matches 1 row: 'typo'"):
        svg = Svg(BERT, heat=path)
    assert "0.25 · 100%" in svg.card("Gather")
    assert "Share of error: 0.25 in all" in svg.texts


@pytest.mark.parametrize(
    ("heat", "cause"),
    [
        ("flop", "unknown heat"),
        ("time", "must be measured"),
        ("missing.csv", "no such file"),
        ({"typo": 1}, "no name in it"),
        ({"node_embedding": float("nan")}, "give a number"),
    ],
)
def test_bad_heat(heat, cause):
    with pytest.raises(OpscopeError, match=cause):
        opscope.draw(BERT, heat=heat)


def luminance(colour):
    channels = (byte / 255 for byte in bytes.fromhex(colour[1:]))
    linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return sum(w * c for w, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True)) + 0.05


@pytest.mark.parametrize("theme", THEMES.values(), ids=THEMES)
def test_lightness_alone_orders_the_scale_and_text_stays_legible(theme):
    ink = luminance(theme.inks["text"])
    fills = [luminance(theme.tones[tone].fill) for tone in HEAT_TONES]
    contrasts = [max(ink, fill) / min(ink, fill) for fill in fills]
    assert all(a > b for a, b in pairwise(contrasts))
    assert min(contrasts) >= 4.5
