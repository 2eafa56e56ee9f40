"""What the layers of Arm Compute Library and Arm NN mean, as far as their dumps tell."""

from msgspec.structs import replace

from opscope.ir import Model, Node
from opscope.ir.decoding import Table, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES, Meaning
from opscope.ir.usual import ARITHMETIC
from opscope.readers.common.conversions import LAYOUTS, choice, packed

_IMAGES: dict[str | None, str] = {"NCHW": "C01", "NHWC": "01C"}


class _ArmComputeTable(Table):
    def context(self, model: Model, node: Node) -> str | None:
        """Return the layout of a layer's result, which only its type has."""
        types = (model.values[id].type for id in node.results if id is not None)
        return getattr(next(types, None), "layout", None)

    def decode(self, model: Model, node: Node) -> Meaning:
        meaning, layout = super().decode(model, node), _IMAGES.get(self.context(model, node))
        if "Depthwise" not in node.op:
            return meaning
        return replace(
            meaning, arguments=meaning.arguments | {"layout": layout}, is_broad=not layout
        )


ARM_COMPUTE = _ArmComputeTable(
    {
        """ConvolutionLayer FusedConvolutionBatchNormalizationLayer DepthwiseConvolutionLayer
        FusedDepthwiseConvolutionBatchNormalizationLayer""": row(
            Kind.CONV,
            "Input:data Weights:weight Bias:bias; ~Mean|Variance|Beta|Gamma|method",
            gives=NO_SHAPES,
        ),
        "FullyConnectedLayer": row(
            Kind.LINEAR,
            "Input:data Weights:weight Bias:bias",
            flattens=True,
            transposes_weight=True,
            gives=NO_SHAPES,
        ),
        "PoolingLayer": row(
            Kind.POOL, "Input:data; size:kernel ~type|stride|padding", gives=NO_SHAPES
        ),
    },
    {},
    by_role=True,
)

ARM_NN = Table(
    {
        "Convolution2d": row(
            Kind.CONV,
            "data ~weight ~bias; OutputChannels:channels FilterHeight FilterWidth DataLayout",
            packed("kernel", "FilterHeight", "FilterWidth"),
            choice("DataLayout", LAYOUTS),
            gives=NO_SHAPES,
        ),
        "FullyConnected": row(
            Kind.LINEAR,
            "data weight bias; TransposeWeightMatrix:transposes_weight",
            flattens=True,
            gives=NO_SHAPES,
        ),
    },
    ARITHMETIC,
    harmless=r"BiasEnabled|ConstantWeights|(Padding|Stride|Dilation)\(.*\)",
)
