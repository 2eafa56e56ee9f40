"""A dynamically quantized layer: a product of integers, the scaling back to floats, and a bias."""

from opscope.analysis.idioms.linear import bias_of
from opscope.analysis.idioms.search import Search
from opscope.ir.kinds import Kind


def find(search: Search) -> None:
    for product in search.of_kind(Kind.MATMUL):
        quantize = search.producer(product.operands[0], Kind.QUANTIZE) if product.operands else None
        cast = quantize and search.only_user(product, Kind.CAST)
        rescale = cast and search.only_user(cast, Kind.MUL)
        if not (quantize and cast and rescale and len(quantize.results) == 3):
            continue
        scales = [op for id in rescale.operands if (op := search.producer(id, Kind.MUL))]
        weight = product.operands[1]
        _, scale, zero_point = quantize.results
        if (
            len(scales) != 1
            or scale not in scales[0].operands
            or zero_point not in product.operands[2:3]
        ):
            continue
        stored = [weight, *(id for id in scales[0].operands if id != scale)]
        if (
            weight is None
            or len(stored) != 2
            or not all(search.folding.is_inlined(id or 0) for id in stored)
        ):
            continue
        ops, operands = [product, cast, *scales, rescale], {"weight": weight}
        add = search.only_user(rescale, Kind.ADD)
        if add and (bias := bias_of(search, add)) is not None:
            ops, operands["bias"] = [*ops, add], bias
        for more in [quantize], []:  # queries, keys and values share one
            if search.add("Linear", Kind.LINEAR, ops + more, operands=operands):
                break
