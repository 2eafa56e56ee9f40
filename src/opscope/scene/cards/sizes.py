"""Letters for the long names of open sizes, which would otherwise set a picture's width."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from opscope.ir import Model, TensorType
from opscope.scene.cards.card import fit
from opscope.shapes.parsing import symbols_in

_LONGEST_KEPT = 6
_MOST_LETTERS = 8
_WORD = re.compile(r"[^\W\d]\w*")


class SizeLetters:
    """Letters for the sizes of a model's inputs and outputs, or none without a model."""

    def __init__(self, model: Model | None) -> None:
        ends = (*model.main.inputs, *model.main.outputs) if model else ()
        types = dict.fromkeys(model.values[id].type for id in ends) if model else ()
        names = dict.fromkeys(name for type in types for name in _names_in(type))
        long = [name for name in names if len(name) > _LONGEST_KEPT and _WORD.fullmatch(name)]
        everywhere = {it.type for it in model.values.values()} if model and long else ()
        taken = {name for type in everywhere for name in _names_in(type)}
        self._letters: dict[str, str] = {}
        for name in long[:_MOST_LETTERS]:
            if letter := next((it for it in _initials(name) if it not in taken), ""):
                taken.add(self._letters.setdefault(name, letter))

    @property
    def key(self) -> str:
        return ", ".join(f"{letter} = {fit(name)}" for name, letter in self._letters.items())

    def shortened(self, type: TensorType) -> TensorType:
        if not (self._letters and type.shape):
            return type
        return replace(
            type, shape=tuple([self._size(it) if isinstance(it, str) else it for it in type.shape])
        )

    def _size(self, text: str) -> str:
        if self._letters.keys().isdisjoint(symbols_in(text)):
            return text
        return _WORD.sub(lambda name: self._letters.get(name[0], name[0]), text).replace(" ", "")


def _names_in(type: object) -> Iterator[str]:
    for size in type.shape or () if isinstance(type, TensorType) else ():
        if isinstance(size, str):
            yield from symbols_in(size)


def _initials(name: str) -> Iterator[str]:
    """Yield `p`, `ps` and `psl` for `past_sequence_length`. Capitals name ONNX's operands."""
    initials = "".join(word[0] for word in name.split("_") if word).lower()
    return (initials[:length] for length in range(1, len(initials) + 1))
