"""Finds the graphs among the events, and hands the last to the reader of its format."""

import io
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from opscope.ir import Model
from opscope.readers.common.protobuf import fields_in
from opscope.readers.formats.keras import files as keras
from opscope.readers.formats.tensorboard import RECORD_HEADER
from opscope.readers.formats.tensorflow import files as tensorflow
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError, warn

_CHECKSUM = 4
# The numbers of the fields that lead from an event to each thing.
_GRAPH_DEF = (4,)
_META_GRAPH = (9,)
_SUMMARY_VALUES = (5, 1)
_PLUGIN_OF_A_VALUE = (9, 1, 1)
_STRING_OF_A_VALUE = (8, 8)
_TRACED_GRAPH = (*_STRING_OF_A_VALUE, 4, 2)

_READERS: list[Callable[[Source], Model]] = [
    keras.read,
    tensorflow.read_graph_def,
    tensorflow.read_meta_graph,
]
"""The best first. Beside a Keras model, the GraphDef is of a step of training."""
_PLUGINS = {
    b"graph_keras_model": (keras.read, _STRING_OF_A_VALUE),
    b"graph_run_metadata": (tensorflow.read_graph_def, _TRACED_GRAPH),
    b"graph_run_metadata_graph": (tensorflow.read_graph_def, _TRACED_GRAPH),
}


class _Graph(NamedTuple):
    reader: Callable[[Source], Model]
    place: range


def read(source: Source) -> Model:
    file = source.stream()
    graphs = [graph for event in _events(file, source.size) for graph in _graphs_in(file, event)]
    if not graphs:
        raise OpscopeError(
            "an event file with no graph; write one with tf.summary.graph or trace_export"
        )
    best = min((graph.reader for graph in graphs), key=_READERS.index)
    places = [graph.place for graph in graphs if graph.reader is best]
    content = _at(file, places[-1])
    if any(_at(file, place) != content for place in places[:-1]):
        warn(f"{source.name} holds {len(places)} graphs; reading the last")
        source.note_unread("only the last graph of an event file is read")
    inner = Source("<bytes>", io.BytesIO(content))
    inner.hashing = source.hashing
    model = best(inner)
    if inner.unread:
        source.note_unread("an event file does not hold the values of variables")
    return model


def _events(file: BinaryIO, size: int) -> Iterator[range]:
    """Yield the place of each event. A run that is still going on may have half written one."""
    position = 0
    while position + RECORD_HEADER <= size:
        start = position + RECORD_HEADER
        end = start + int.from_bytes(_at(file, range(position, position + 8)), "little")
        if end > size:
            return
        yield range(start, end)
        position = end + _CHECKSUM


def _graphs_in(file: BinaryIO, event: range) -> Iterator[_Graph]:
    yield from (_Graph(tensorflow.read_graph_def, it) for it in _below(file, event, _GRAPH_DEF))
    yield from (_Graph(tensorflow.read_meta_graph, it) for it in _below(file, event, _META_GRAPH))
    for value in _below(file, event, _SUMMARY_VALUES):
        for plugin in _below(file, value, _PLUGIN_OF_A_VALUE)[:1]:
            if found := _PLUGINS.get(_at(file, plugin)):
                yield from (_Graph(found[0], it) for it in _below(file, value, found[1]))


def _below(file: BinaryIO, message: range, path: tuple[int, ...]) -> list[range]:
    """Return the places of the fields that these numbers lead to, one inside the other."""
    places = [message]
    for number in path:
        places = [
            place
            for outer in places
            for own, place in fields_in(file, outer)
            if own == number and place and place.stop <= outer.stop
        ]
    return places


def _at(file: BinaryIO, place: range) -> bytes:
    file.seek(place.start)
    return file.read(len(place))
