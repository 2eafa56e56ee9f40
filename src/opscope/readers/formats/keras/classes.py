"""Tells Keras's own classes from a user's, whose code no file holds."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from opscope.readers.formats.keras import config

_OWN_MODULE = re.compile(r"(keras|tf_keras|keras_core|tensorflow)(\..*)?")
# Older files name no module, so there a layer is Keras's own if some version has one of its name.
_OWN_LAYERS = re.compile(
    r"""(?x) Model | Functional | Sequential | InputLayer
    | (Atrous|Depthwise|Separable)?Conv(olution)?\dD(Transpose)? | Deconvolution\dD
    | (Adaptive|Global)?(Average|Max)Pooling\dD
    | (Cropping|LocallyConnected|SpatialDropout|UpSampling|ZeroPadding|ConvLSTM)\dD
    | (Einsum|Maxout|Ternary|TimeDistributed)?Dense | Highway
    | (Reversible)?Embedding | DenseFeatures
    | (CuDNN)?(GRU|LSTM)(Cell)? | SimpleRNN(Cell)? | RNN | StackedRNNCells
    | Bidirectional | TimeDistributed | (Additive|GroupedQuery|MultiHead)?Attention
    | (Batch|Group|Layer|RMS|Spectral|SyncBatch|Unit)?Normalization(V\d)?
    | Activation | (Leaky|P|S|Thresholded)?ReLU | ELU | ParametricSoftplus | Softmax
    | (Alpha|Gaussian)?Dropout | GaussianNoise | ActivityRegularization | Masking
    | Add | Average | Concatenate | Dot | Maximum | Merge | Minimum | Multiply | Subtract
    | Flatten | Identity | Permute | RepeatVector | Reshape
    | Lambda | (Slicing|TF)OpLambda | TensorFlowOpLayer | ClassMethod | Instance(Method|Property)
    | Add(Loss|Metric) | CategoryEncoding | Discretization | HashedCrossing | Hashing
    | (Integer|String)Lookup | TextVectorization | CenterCrop | Rescaling | Resizing
    | Random(Brightness|Contrast|Crop|Flip|Height|Rotation|Translation|Width|Zoom)
    | Random(ColorDegeneration|ColorJitter|ElasticTransform|Erasing|GaussianBlur|Grayscale|Hue)
    | Random(Invert|Perspective|Posterization|Saturation|Sharpness|Shear) | RandAugment
    | AugMix | AutoContrast | (ContrastLimitedAdaptiveHistogram)?Equalization | CutMix | MixUp
    | MaxNumBoundingBoxes | Mosaic | Solarization | (Mel|STFT)Spectrogram | Pipeline
    | (Flax|Jax|TFSM)Layer | TorchModuleWrapper
    """
)
_ACTIVATIONS = re.compile(
    r"""(?x) linear | exponential | threshold | [cegs]?elu | glu | (leaky_)?relu6? | mish
    | (hard_?)?([Ss]igmoid|silu|swish|tanh) | (hard|soft|tanh)_shrink | log_(sigmoid|softmax)
    | soft(max(_v2)?|plus|sign) | sparse(_plus|_sigmoid|max) | squareplus"""
)


class Origin(NamedTuple):
    """Where Keras finds the class of an object when it loads a model."""

    name: str
    package: str
    """Its module, or else the package that it is registered under. It is empty for Keras."""
    registered: str
    """The name that it is registered under, if that says more."""


def origin_of(entry: Mapping[str, Any]) -> Origin:
    stated = config.text(entry["class_name"])
    name, module = stated.rpartition(">")[2], config.text(entry.get("module") or "")
    registered = config.text(entry.get("registered_name") or stated)
    if registered == name and is_own_module(module):
        return Origin(name, "", "")
    package = module or registered.rpartition(">")[0]
    return Origin(name, package, registered if registered != name else "")


def full_name(entry: Mapping[str, Any]) -> str:
    name, package, registered = origin_of(entry)
    return ".".join(filter(None, (package, name))) + (f" ({registered})" if registered else "")


def is_custom_layer(entry: Mapping[str, Any]) -> bool:
    name, package, registered = origin_of(entry)
    return bool(package or registered) or not (entry.get("module") or _OWN_LAYERS.fullmatch(name))


def is_own_module(module: object) -> bool:
    return bool(_OWN_MODULE.fullmatch(str(module)))


def is_own_activation(name: str) -> bool:
    return bool(_ACTIVATIONS.fullmatch(name))
