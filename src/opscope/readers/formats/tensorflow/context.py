"""What is known of a GraphDef from outside it: from a meta graph, a checkpoint or live objects."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from opscope.ir import TensorType
from opscope.ir.model import positional
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.tensorflow.ports import Port

MAIN = ""
"""The name of the graph that is no function."""


class Signature(NamedTuple):
    """The tensors that a model takes and returns, each with the name that its users know."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


class Held(NamedTuple):
    """A tensor that belongs to a node, and whose elements are not in the graph."""

    role: str
    type: TensorType
    contents: Contents = Contents()
    is_state: bool = False
    """Whether it is no parameter, as a step or an optimizer's slot is not."""


class Context(Struct):
    signature: Signature | None = None
    ops: Sequence[Any] = ()
    """The OpDefs that came with the graph."""
    checkpoint_path: str = ""
    """The placeholder that tells the saver where to write, which is no input of the model."""
    held: dict[tuple[str, str], list[Held]] = {}
    """By graph and node. A variable has none if it starts from no stored value."""
    node_details: dict[str, dict[str, Any]] = {}
    """The parts that the main graph's nodes play, such as being another signature's output."""
    graph_details: dict[str, dict[str, Any]] = {}

    def describe_node(self, reference: str, detail: str, value: Any = None) -> None:
        """Give a node a detail. Its value is by default the result that is referred to."""
        port = Port.of(reference)
        result = f"result {port.argument}{port.number}"
        self.node_details.setdefault(port.node, {})[detail] = result if value is None else value

    def places_of_keys(self) -> dict[str, str]:
        """Return a stand-in for each key of the signature, for the other places that name it.

        Keras numbers its keys anew for each model, and a renamed end is no difference.
        """
        keys = [key for side in self.signature or () for key in side]
        return {key: positional(place) for place, key in enumerate(keys)}

    def describe_graph(self, graph: str, details: Mapping[str, Any]) -> None:
        self.graph_details.setdefault(graph, {}).update(details)
