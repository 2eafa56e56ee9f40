"""Puts the weights that a layer lists, as an `.h5` has them, into the form of an archive.

Such a list has the trained weights first, has LoRA's factors apart, and lacks vocabularies.
"""

from collections.abc import Callable, Iterable, Iterator

from opscope.ir import TensorType
from opscope.readers.common.tensors import Contents
from opscope.readers.common.unread import opaque
from opscope.readers.formats.keras import config, ops, parts
from opscope.readers.formats.keras.parts import Part
from opscope.readers.formats.keras.weights import IDF, VOCABULARY, Layer, Path, Weight, Weights
from opscope.readers.input.source import Hashing

OUT_OF_ORDER = "the file lists its weights in another order than its model does"

_STATISTICS = ("moving_mean", "moving_variance", "mean", "variance", "count", "vector_u")
_KERNELS = ("kernel", "embeddings")
_FOR_INT8 = ("kernel_scale", "embeddings_scale")


def arrange(
    layers: Iterable[Layer], weights: Weights, note_unread: Callable[[str], None], hashing: Hashing
) -> None:
    """Rearrange the weights of each of Keras's own layers."""
    for layer in layers:
        inside = parts.of_layer(layer.entry) if not config.is_model(layer.entry) else []
        if not (inside and inside[0].op):
            continue
        listed = weights.by_layer.get(layer.path, [])
        by_part = _by_part(listed, inside)
        if not _follows_the_model(listed, inside, by_part):
            note_unread(OUT_OF_ORDER)
        arranged: list[Weight] = []
        for part, own in zip(inside, by_part, strict=True):
            weights.factors += [it for it in own if _is_a_factor(it, part)]
            arranged += _as_saved(own, part, hashing) if own else _lacking(part, layer.path)
        weights.by_layer[layer.path] = sorted(arranged, key=lambda it: it.type.dtype == "string")


def _by_part(listed: list[Weight], inside: list[Part]) -> list[list[Weight]]:
    """Return the weights of each part. One whose name mentions none is the outermost layer's."""
    namesakes: dict[str, list[int]] = {}
    for at, part in enumerate(inside[1:], 1):
        namesakes.setdefault(part.names[-1], []).append(at)
    found: list[list[Weight]] = [[] for _ in inside]
    for weight in listed:
        scopes = weight.name.split("/")[:-1]
        fitting = next((namesakes[it] for it in reversed(scopes) if it in namesakes), [0])
        found[max(fitting, key=lambda at: len({*scopes} & {*inside[at].names}))].append(weight)
    return found


def _follows_the_model(
    listed: list[Weight], inside: list[Part], by_part: list[list[Weight]]
) -> bool:
    """Return whether Keras, which goes by the order and not by names, finds the same parts."""
    owned = [(it, part) for part, own in zip(inside, by_part, strict=True) for it in own]
    trained_first = sorted(owned, key=lambda it: not _is_trained(*it))
    return any(listed == [weight for weight, _ in order] for order in (owned, trained_first))


def _is_trained(weight: Weight, part: Part) -> bool:
    is_frozen = not part.entry["config"].get("trainable", True) or _is_fixed_kernel(weight, part)
    return not is_frozen and _role(weight) not in (*_STATISTICS, *_FOR_INT8)


def _is_fixed_kernel(weight: Weight, part: Part) -> bool:
    is_quantized = "int" in str(weight.type.dtype)
    return _role(weight) in _KERNELS and (is_quantized or _has_lora(part))


def _is_a_factor(weight: Weight, part: Part) -> bool:
    return _has_lora(part) and _role(weight).startswith("lora_")


def _has_lora(part: Part) -> bool:
    return bool(part.op and part.entry["config"].get("lora_rank"))


def _role(weight: Weight) -> str:
    return weight.name.rpartition("/")[2]


def _as_saved(own: list[Weight], part: Part, hashing: Hashing) -> list[Weight]:
    """Return a part's weights with its kernel first, and with LoRA's factors inside that."""
    kernels = [it for it in own if _is_fixed_kernel(it, part)]
    if len(kernels) != 1:
        return own
    (kernel,), factors = kernels, [it for it in own if _is_a_factor(it, part)]
    others = [it for it in own if it is not kernel and it not in factors]
    if factors:  # how Keras rounds their sum is unknown
        terms = [(it.type.shape, *it.contents) for it in own if it not in others]
        is_known = hashing == "everything" and Contents() not in (it.contents for it in own)
        kernel = kernel._replace(contents=Contents(), terms=opaque(terms) if is_known else "")
    return [kernel, *others]


def _lacking(part: Part, path: Path) -> Iterator[Weight]:
    """Yield what an archive would have for a lookup, with unknown contents."""
    own, types = part.entry["config"], {}
    if ops.is_a_lookup(part.op) and own.get("output_mode") == "tf_idf":
        types[IDF] = TensorType("float32", (None,))
    if ops.has_stored_vocabulary(part.op, own):
        types[VOCABULARY] = TensorType("string", ())
    # A TextVectorization saves them for itself and again for its lookup.
    for folder in ((), ("lookup_layer",)) if part.op == "TextVectorization" else ((),):
        for last, type in types.items():
            name = "/".join((*part.folder, *folder, last))
            yield Weight(name, type, Contents(), (path, name))
