"""The family of an op, from the names that frameworks have in common."""

import re

from opscope.ir import Family, OpTraits

_NAMES: dict[Family, str] = {
    "linear": """
        addmm attention baddbmm bmm conv convinteger convolution convtranspose deformconv dense
        depthwiseconv depthwiseconvolution dynamicquantizematmul einsum fc fullyconnected fusedconv
        fusedconvolutionbatchnormalization fuseddepthwiseconvolutionbatchnormalization fusedgemm
        fusedmatmul gemm groupqueryattention gru linear lstm matmul batchmatmul matmulinteger
        matmulintegertofloat matmulnbits mm multiheadattention mv qgemm qlinearconv qlinearmatmul
        rnn scaleddotproductattention scaleddotproductflashattentionforcpu""",
    "activation": """
        activation biasgelu celu clamp clip elu erf fastgelu gelu hardmax hardsigmoid hardswish
        hardtanh leakyrelu logsoftmax mish prelu quickgelu relu relu6 safesoftmax selu shrink
        sigmoid silu softmax softplus softsign swish tanh threshold thresholdedrelu""",
    "normalization": """
        batchnorm batchnormalization batchnormlegit batchnormlegitfunctional
        batchnormlegitnotraining embedlayernormalization groupnorm groupnormalization instancenorm
        instancenormalization layernorm layernormalization lpnormalization lrn
        meanvariancenormalization normalization rmsnorm rmsnormalization
        simplifiedlayernormalization skiplayernormalization skipsimplifiedlayernormalization""",
    "pooling": """
        adaptiveavgpool adaptivemaxpool all amax amin any argmax argmin averagepool avgpool cumsum
        globalaveragepool globallppool globalmaxpool lppool maxpool maxpoolwithindices maxroipool
        maxunpool mean pool pooling reducel1 reducel2 reducelogsum reducelogsumexp reducemax
        reducemean reducemin reduceprod reducesum reducesumsquare roialign sum topk var varmean""",
    "shape": """
        alias arange assign assignvalue cast castlike cat centercroppad chunk clone col2im combine
        compress concat concatenate concatfromsequence constant constantofshape contiguous
        convertelementtype depthtospace detach embedding empty expand eyelike fillconstant flatten
        flattencontiguousrange full fullintarray fulllike gather gatherelements gathernd identity
        index indexselect iota liftfreshcopy maketuple newones nonzero onehot ones oneslike pad
        permute range repeat reshape reshape2 resize scalartensor scatter scatterelements scatternd
        select sequenceat sequenceconstruct sequenceinsert shape size slice spacetodepth split
        splittosequence splitwithsizes squeeze squeeze2 stack symsize t tile to tocopy transpose
        transpose2 tril trilu triu unbind unsafeview unsqueeze unsqueeze2 upsample view zeros
        zeroslike""",
    "elementwise": """
        abs acos acosh add addition and asin asinh atan atanh biasadd bitshift bitwiseand bitwisenot
        bitwiseor bitwisexor ceil cos cosh div divide eltwise eq equal exp floor floordiv ge greater
        greaterorequal greaterthan gt isinf isnan le less lessorequal lessthan log logicaland
        logicalnot logicalor lt maskedfill max maximum min minimum mod mul muls multiply ne neg not
        or pow reciprocal rotaryembedding round rsqrt rsub scale sign sin sinh sqrt square sub
        subtract tan truediv where xor""",
    "control": """
        call cond conditionalblock if loop mapimpl partial scan selectinput sequencemap switch while
        whileloop""",
    "communication": """
        allgather allgatherintotensor allreduce alltoall broadcast memcpyfromhost memcpytohost
        reducescatter reducescattertensor""",
    "quantization": """
        dequantize dequantizelinear dequantizeperchannel dequantizepertensor dynamicquantizelinear
        quantize quantizelinear quantizeperchannel quantizepertensor""",
}
_FAMILIES = {name: family for family, names in _NAMES.items() for name in names.split()}
_RANDOM = re.compile(r"rand|dropout|bernoulli|multinomial|uniform|gaussian|seed|^normal$")
_DECORATION = re.compile(
    r"^(native|elementwise)|(?<=[a-z])[123]d|(v\d|layer|grad|backward(data)?)$"
)


def family(name: str) -> Family:
    """`name` is without its namespace: `Conv2D`, `conv2d_grad` and `ConvolutionLayer` all work."""
    plain = name.lower().replace("_", "")
    return _FAMILIES.get(plain) or _FAMILIES.get(_DECORATION.sub("", plain), "other")


def is_random(name: str) -> bool:
    return bool(_RANDOM.search(name.lower()))


def plain_traits(op: str) -> OpTraits | None:
    """For graphs of unknown meaning: a colour where the name is familiar, and no folding."""
    known = family(op)
    return None if known == "other" else OpTraits(family=known, volatile=True)
