"""A decoder with a key-value cache is drawn as its author would: one layer for all."""

import pytest

import opscope
from tests.helpers.decoders import EXPORTERS, export_with_cache, small_decoder
from tests.helpers.support import Svg, corpus

FAMILIES = {
    "qwen3": {"num_key_value_heads": 2, "head_dim": 16},
    "gemma": {"num_key_value_heads": 1, "head_dim": 16},
    "phi": {},
    "gpt_neox": {},
}


def real(name):
    return corpus("manifest.json").parents[1] / f"real/smollm2_{name}.onnx.gz"


def idioms(svg, name):
    return [box for box in svg.groups if box.get("data-idiom") == name]


def check_one_layer(svg, layers):
    counts = [
        len(idioms(svg, it)) for it in ("Attention", "RotaryEmbedding", "RotaryTables", "Mask")
    ]
    assert counts == [1, 2, 1, 1]
    assert sum(text.endswith(f"×{layers}") for box in svg.groups for text in Svg.text_of(box)) == 1
    assert len(svg.boxes) <= 45
    assert max(float(svg.root.get(side)) for side in ("width", "height")) <= 2200
    (attention,) = idioms(svg, "Attention")
    assert Svg.text_of(attention)[-6:] == ["q", "k", "v", "mask", "past k", "past v"]
    assert svg.arrivals(attention)[:2] == ["RotaryEmbedding"] * 2
    assert svg.arrivals(attention)[3] == "Mask"


@pytest.mark.parametrize("name", ["fp32", "dynamo", "int8", "int4"])
def test_smollm2(name):
    svg = Svg(real(name))
    check_one_layer(svg, 30)
    assert "input_ids" in svg.texts
    assert "b×s×576" in svg.texts
    assert "b = batch_size, s = sequence_length" in svg.texts[0] + svg.texts[-1]


def test_a_slide_names_the_real_inputs():
    texts = Svg(real("fp32"), fit="slide").texts
    assert {"input_ids", "attention_mask", "position_ids"} <= set(texts)


def test_each_port_gets_what_its_name_says():
    lines = opscope.draw(real("fp32")).text("txt").splitlines()

    def made_by(id):
        return next(line for line in lines if f"{id} = " in line)

    def operand(line, role):
        return line.partition(f"{role}=")[2].split(",")[0].split(")")[0]

    attention = next(line for line in lines if "▸ Attention" in line)
    for role in "qk":
        assert f"{role}_proj" in made_by(operand(made_by(operand(attention, role)), "x"))
    assert "v_proj" in made_by(operand(attention, "v"))
    assert operand(attention, "past k") == "past_key_values.0.key"
    assert operand(attention, "past v") == "past_key_values.0.value"


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("family", FAMILIES)
def test_other_families(family, exporter, tmp_path):
    path = tmp_path / f"decoder{EXPORTERS[exporter]}"
    export_with_cache(small_decoder(family, **FAMILIES[family]), path, exporter)
    check_one_layer(Svg(path), 3)
