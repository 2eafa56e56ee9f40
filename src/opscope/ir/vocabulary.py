"""The kind of an op, from the names that frameworks have in common."""

import re
from typing import TypeVar

from opscope.ir.kinds import Kind, kind_named
from opscope.ir.traits import FAMILIES, Family, OpTraits

_Entry = TypeVar("_Entry")


def by_name(names: dict[_Entry, str]) -> dict[str, _Entry]:
    """Return the entry for each of the names that a table lists, with spaces between them."""
    return {name: entry for entry, listed in names.items() for name in listed.split()}


_NAMED_AFTER_THEIR_KIND = """
    conv_transpose einsum gru lstm rnn elu erf hard_sigmoid hard_swish log_softmax relu sigmoid
    softplus tanh argmax argmin cumsum reduce_prod top_k embedding pad stack abs cos exp log neg
    pow reciprocal rotary_embedding round rsqrt sin sqrt square call scan all_reduce all_to_all"""
_NAMES = {
    "attention": """
        attention groupqueryattention multiheadattention scaleddotproductattention
        scaleddotproductflashattentionforcpu""",
    "conv": """
        conv convinteger convolution deformconv depthwiseconv depthwiseconvolution fusedconv
        fusedconvolutionbatchnormalization fuseddepthwiseconvolutionbatchnormalization
        qlinearconv""",
    "linear": "addmm baddbmm dense fc fullyconnected fusedgemm gemm linear qgemm",
    "matmul": """
        batchmatmul bmm dynamicquantizematmul fusedmatmul matmul matmulinteger
        matmulintegertofloat matmulnbits mm mv qlinearmatmul""",
    "clamp": "clamp clip hardtanh",
    "gelu": "biasgelu fastgelu gelu",
    "leaky_relu": "leakyrelu prelu",
    "silu": "silu swish",
    "softmax": "safesoftmax softmax",
    "batch_norm": """
        batchnorm batchnormalization batchnormlegit batchnormlegitfunctional
        batchnormlegitnotraining""",
    "group_norm": "groupnorm groupnormalization",
    "instance_norm": "instancenorm instancenormalization",
    "layer_norm": "layernorm layernormalization skiplayernormalization",
    "rms_norm": """
        rmsnorm rmsnormalization simplifiedlayernormalization skipsimplifiedlayernormalization""",
    "average_pool": "adaptiveavgpool averagepool avgpool globalaveragepool",
    "max_pool": "adaptivemaxpool globalmaxpool maxpool maxpoolwithindices",
    "pool": "globallppool lppool pool pooling",
    "reduce_max": "amax reducemax",
    "reduce_mean": "mean reducemean",
    "reduce_min": "amin reducemin",
    "reduce_sum": "reducesum sum",
    "reduce_variance": "var varmean",
    "broadcast": "expand",
    "cast": "cast castlike convertelementtype to tocopy",
    "concat": "cat concat concatenate concatfromsequence",
    "constant": "assignvalue constant fullintarray scalartensor",
    "copy": "assign clone contiguous liftfreshcopy",
    "fill": """
        constantofshape empty fillconstant full fulllike newones ones oneslike zeros zeroslike""",
    "gather": "gather gatherelements gathernd index indexselect",
    "identity": "alias aliascopy detach detachcopy identity",
    "range": "arange iota range",
    "reshape": """
        flatten flattencontiguousrange reshape reshape2 squeeze squeeze2 unsafeview unsqueeze
        unsqueeze2 view""",
    "resize": "resize upsample",
    "scatter": "scatter scatterelements scatternd",
    "shape": "shape size symsize",
    "slice": "select slice",
    "split": "chunk split splittosequence splitwithsizes unbind unbindcopy",
    "tile": "repeat tile",
    "transpose": "permute t transpose transpose2",
    "triangle": "tril trilu triu",
    "tuple": "combine maketuple sequenceconstruct",
    "tuple_item": "sequenceat",
    "add": "add addition biasadd",
    "compare": """
        eq equal ge greater greaterorequal greaterthan gt le less lessorequal lessthan lt ne""",
    "div": "div divide divs truediv",
    "logical": "and logicaland logicalnot logicalor not or xor",
    "maximum": "max maximum",
    "minimum": "min minimum",
    "mul": "mul muls multiply",
    "select": "maskedfill where",
    "is_nan": "isnan",
    "erfc": "erfc",
    "squared_difference": "squareddifference",
    "sub": "sub subtract",
    "if": "cond conditionalblock if",
    "loop": "loop while whileloop",
    "all_gather": "allgather allgatherintotensor",
    "reduce_scatter": "reducescatter reducescattertensor",
    "transfer": "memcpyfromhost memcpytohost",
    "dequantize": "dequantize dequantizelinear dequantizeperchannel dequantizepertensor",
    "quantize": """
        dynamicquantizelinear quantize quantizelinear quantizeperchannel quantizepertensor""",
    "activation": """
        activation celu hardmax mish quickgelu relu6 selu shrink softsign threshold
        thresholdedrelu""",
    "normalization": """
        embedlayernormalization lpnormalization lrn meanvariancenormalization normalization""",
    "reduction": """
        all any maxroipool maxunpool reducel1 reducel2 reducelogsum reducelogsumexp
        reducesumsquare roialign""",
    "movement": """
        centercroppad col2im compress depthtospace eyelike nonzero onehot sequenceinsert
        spacetodepth""",
    "elementwise": """
        acos acosh asin asinh atan atanh bitshift bitwiseand bitwisenot bitwiseor bitwisexor
        ceil cosh eltwise floor floordiv isinf mod rsub scale sign sinh tan""",
    "control": "mapimpl partial selectinput sequencemap switch",
    "communication": "broadcast",
}
_KINDS = {kind.replace("_", ""): kind for kind in _NAMED_AFTER_THEIR_KIND.split()}
_KINDS |= by_name(_NAMES)
_RANDOM = re.compile(r"rand|dropout|bernoulli|multinomial|uniform|gaussian|seed|^normal$")
_DECORATION = re.compile(r"^(native|elementwise)|(?<=[a-z])[123]d|(v\d|layer)$")
_GRADIENT = re.compile(r"(grad|backward(data)?)$")


def kind(name: str) -> Kind:
    """Return the kind for a name without its namespace, such as `Conv2D`.

    A gradient, such as `conv2d_grad`, has only the category of its forward op.
    """
    plain = name.lower().replace("_", "")
    forward = _GRADIENT.sub("", plain)
    found = _KINDS.get(forward) or _KINDS.get(_DECORATION.sub("", forward), "")
    return Kind(Kind(found).category or "") if forward != plain else Kind(found)


def family_of_kind(kind: str) -> Family:
    category = kind_named(kind).category
    return FAMILIES[category] if category else "other"


def is_random(name: str) -> bool:
    return bool(_RANDOM.search(name.lower()))


def plain_traits(op: str) -> OpTraits | None:
    """Return a colour for a familiar name in a graph of unknown meaning, where nothing folds."""
    known = family_of_kind(kind(op))
    return None if known == "other" else OpTraits(family=known, volatile=True)
