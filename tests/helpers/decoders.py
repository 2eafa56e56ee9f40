"""Decoders of `transformers` with a key-value cache, as each of PyTorch's exporters saves them."""

import warnings

from tests.helpers.support import need

EXPORTERS = {"legacy": ".onnx", "dynamo": ".onnx", "export": ".pt2"}
"""The suffix of the file that each writes."""

_SMALL = {
    "hidden_size": 64,
    "num_attention_heads": 4,
    "num_hidden_layers": 3,
    "intermediate_size": 96,
    "vocab_size": 128,
    "pad_token_id": 0,
}
_BATCH, _NEW, _PAST = 2, 3, 5


def small_decoder(family, **settings):
    transformers = need("transformers")
    config = transformers.AutoConfig.for_model(family, **_SMALL | settings)
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")


def export_with_cache(decoder, path, exporter):
    torch = need("torch")
    inputs, sizes = _inputs(decoder.config)
    presents = [name.replace("past_key_values", "present") for name in inputs if "past" in name]
    names = {"input_names": [*inputs], "output_names": ["logits", *presents]}
    module, args = _flat(decoder).eval(), tuple(inputs.values())
    open_axes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in sizes.values()]
    shapes = (*open_axes[:3], tuple(open_axes[3:]))
    with warnings.catch_warnings(action="ignore"):
        if exporter == "legacy":
            torch.onnx.export(module, args, path, dynamic_axes=sizes, dynamo=False, **names)
        elif exporter == "dynamo":
            torch.onnx.export(module, args, path, dynamic_shapes=shapes, verbose=False, **names)
        else:
            torch.export.save(torch.export.export(module, args, dynamic_shapes=shapes), path)
    return path


def _inputs(config):
    """Return an example of each input, and the names of its open sizes by axis."""
    torch = need("torch")
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    layers = range(config.num_hidden_layers)
    cache = [f"past_key_values.{layer}.{part}" for layer in layers for part in ("key", "value")]
    inputs = {
        "input_ids": torch.ones(_BATCH, _NEW, dtype=torch.long),
        "attention_mask": torch.ones(_BATCH, _PAST + _NEW, dtype=torch.long),
        "position_ids": torch.arange(_PAST, _PAST + _NEW).repeat(_BATCH, 1),
    } | {name: torch.zeros(_BATCH, heads, _PAST, width) for name in cache}
    lengths = [{1: "sequence_length"}, {1: "total_sequence_length"}, {1: "sequence_length"}]
    lengths += [{2: "past_sequence_length"}] * len(cache)
    return inputs, {name: {0: "batch_size"} | it for name, it in zip(inputs, lengths, strict=True)}


def _flat(decoder):
    torch, transformers = need("torch"), need("transformers")

    class Flat(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lm = decoder

        def forward(self, input_ids, attention_mask, position_ids, *past):
            cache = transformers.DynamicCache()
            for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
                cache.update(*pair, layer)
            given = {"attention_mask": attention_mask, "position_ids": position_ids}
            logits = self.lm(input_ids, past_key_values=cache, use_cache=True, **given).logits
            return logits, *(it for layer in cache.layers for it in (layer.keys, layer.values))

    return Flat()
