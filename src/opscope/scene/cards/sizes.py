"""Letters for long names and formulas of sizes, which would otherwise set a picture's width."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from opscope.ir import TensorType, Type
from opscope.scene.cards.card import fit
from opscope.shapes.parsing import symbols_in

_LONGEST_NAME, _LONGEST_FORMULA = 6, 14
_MOST_NAMES = 8
_FOR_FORMULAS = "nmk"
_FEWEST_USES = 24
_WORD = re.compile(r"[^\W\d]\w*")


class SizeLetters:
    """Letters for the sizes of a model's inputs and outputs, and for formulas that keep coming up.

    Args:
        ends: The types of the inputs and outputs.
        uses: How many values have each type.
    """

    def __init__(
        self, ends: Iterable[Type | None] = (), uses: Mapping[Type | None, int] = {}
    ) -> None:
        self._names: dict[str, str] = {}
        self._formulas: dict[str, str] = {}
        sizes = Counter[str]()
        for type, count in uses.items():
            sizes.update(dict.fromkeys(_open_sizes(type), count))
        taken = {name for size in sizes for name in symbols_in(size)}
        names = dict.fromkeys(
            it for type in ends for size in _open_sizes(type) for it in symbols_in(size)
        )
        long = [it for it in names if len(it) > _LONGEST_NAME and _WORD.fullmatch(it)]
        for name in long[:_MOST_NAMES]:
            if letter := next((it for it in _initials(name) if it not in taken), ""):
                taken.add(self._names.setdefault(name, letter))
        common = (self._renamed(size) for size, count in sizes.items() if count >= _FEWEST_USES)
        formulas = (it for it in common if len(it) > _LONGEST_FORMULA and symbols_in(it) != [it])
        self._formulas = dict(
            zip(formulas, (it for it in _FOR_FORMULAS if it not in taken), strict=False)
        )

    @property
    def key(self) -> str:
        letters = self._names | self._formulas
        return ", ".join(f"{letter} = {fit(size, 60)}" for size, letter in letters.items())

    def shortened(self, type: TensorType) -> TensorType:
        if not (type.shape and (self._names or self._formulas)):
            return type
        sizes = (self._renamed(it) if isinstance(it, str) else it for it in type.shape)
        return replace(type, shape=tuple([self._formulas.get(str(it), it) for it in sizes]))

    def _renamed(self, size: str) -> str:
        if self._names.keys().isdisjoint(symbols_in(size)):
            return size
        return _WORD.sub(lambda name: self._names.get(name[0], name[0]), size).replace(" ", "")


def _open_sizes(type: Type | None) -> list[str]:
    shape = type.shape if isinstance(type, TensorType) else None
    return [size for size in shape or () if isinstance(size, str)]


def _initials(name: str) -> Iterator[str]:
    """Yield `p`, `ps` and `psl` for `past_sequence_length`. Capitals name ONNX's operands."""
    initials = "".join(word[0] for word in name.split("_") if word).lower()
    return (initials[:length] for length in range(1, len(initials) + 1))
