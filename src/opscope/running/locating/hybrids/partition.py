"""Cuts two models into pieces that correspond, from link to link."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from opscope.ir import Node
from opscope.running.closeness import FLOAT32, INT8, Precision, Tolerance, error_of
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.locating.hints import Hints
from opscope.running.locating.hybrids.links import Link, Linker
from opscope.running.locating.layouts import Layout
from opscope.running.locating.reference import Reference
from opscope.running.precisions import coarsest
from opscope.running.program import Program, flattened
from opscope.running.tensors import Array
from opscope.running.wiring import border_of
from opscope.support.errors import OpscopeError

_MOST_OVERLAP = 16
_FAR_OFF = 0.2
_MOST_PIECES_THAT_CANCEL = 12


@dataclass(eq=False)
class Piece:
    """Ops of both models that make the same links of the same links."""

    links: list[Link]
    ours: list[Node]
    theirs: list[Node]
    our_border: list[int]
    their_border: list[int]
    precision: Precision = FLOAT32
    is_changed: bool = True

    @property
    def worst(self) -> Link:
        return max(self.links, key=lambda link: link.error)

    @property
    def is_far_off(self) -> bool:
        return self.worst.error > min(4 * self.precision.piece, _FAR_OFF)


class Partition:
    """Its `pieces` are in an order in which either side of each can run."""

    def __init__(
        self, subject: Program, reference: Reference, inputs: Mapping[int, Array], hints: Hints
    ) -> None:
        assert reference.program
        self.subject, self.original = subject, reference.program
        self._reference, self._hints = reference, hints
        linker = Linker(subject, reference, hints)
        linker.link(inputs)
        self._links, self.forms = linker.links, linker.forms
        self.converters, self._dtypes = linker.converters, linker.dtypes
        self._ends = {theirs for _, theirs in hints.outputs}
        self._cut()
        if idle := [
            link for it in self.pieces if it.is_far_off for link in self._made_up_for_by(it)
        ]:
            self._unlink(idle)
            self._cut()
        self.changed = [it for it in self.pieces if it.is_changed]

    def is_entry(self, ours: int) -> bool:
        return ours in self._links

    def link_to(self, theirs: int) -> Link | None:
        return self._by_theirs.get(theirs)

    def exhibit(self, piece: Piece, tolerance: Tolerance) -> Exhibit:
        """Return both sides of a piece, on the reference's values."""
        link, reference, form = piece.worst, self._reference, self.forms[piece.worst.exit]
        ours = self._our_half(piece.ours, link)
        their_fed = {id: reference[id] for id in piece.their_border}
        theirs = Half(reference.wiring, self.original, piece.theirs, their_fed, link.theirs)
        expected = reference[link.theirs]
        made = flattened(ours.values.get(link.exit))
        layout = Layout(made.shape, form.dtype, made.shape, scaling=form.scaling)
        return Exhibit(
            ours, theirs, expected, layout.seen(made), layout, tolerance, piece.precision
        )

    def _our_half(self, ops: list[Node], link: Link) -> Half:
        wiring, forms = self.subject.wiring, self.forms
        fed = {
            id: forms[id].fed(self._reference[forms[id].theirs]) for id in border_of(wiring, ops)
        }
        return Half(wiring, self.subject, ops, fed, link.exit)

    def _cut(self) -> None:
        while True:
            self._by_theirs = {link.theirs: link for link in self._links.values()}
            self._exits = {id for link in self._links.values() for id in link.exits}
            pieces = self._all_pieces()
            self.piece_of = {link.theirs: piece for piece in pieces for link in piece.links}
            try:
                self.pieces = self._in_order(pieces)
                return
            except CycleError as error:  # the two compute these in the opposite order
                self._unlink(link for piece in error.args[1] for link in piece.links)

    def _unlink(self, links: Iterable[Link]) -> None:
        inner = {link.entry for link in links if link.theirs not in self._ends}
        if not inner:
            raise self._too_unlike()
        self._links = {id: link for id, link in self._links.items() if id not in inner}

    def _all_pieces(self) -> list[Piece]:
        ours, theirs = self.subject.wiring, self._reference.wiring
        groups: dict[tuple[bool, int], list[Link]] = {}
        for link in (it for it in self._links.values() if it.entry in ours.producer):
            keys = (False, ours.producer[link.entry].id), (True, theirs.producer[link.theirs].id)
            group = groups.get(keys[0]) or groups.get(keys[1]) or []
            group.append(link)
            groups |= dict.fromkeys(keys, group)
        pieces, room = [], _MOST_OVERLAP * (len(ours.ops) + len(theirs.ops))
        for links in {id(it): it for it in groups.values()}.values():
            pieces.append(piece := self._piece(links))
            if (room := room - len(piece.ours) - len(piece.theirs)) < 0:
                raise self._too_unlike()
        return pieces

    def _piece(self, links: list[Link]) -> Piece:
        wiring, other, hints = self.subject.wiring, self._reference.wiring, self._hints
        own = {link.theirs for link in links}
        theirs = other.in_order(
            other.upstream(own, lambda id: id in self._by_theirs and id not in own)
        )
        ours = self._our_ops(links)
        piece = Piece(links, ours, theirs, border_of(wiring, ours), border_of(other, theirs))
        if not self.forms.keys() >= set(piece.our_border):
            raise self._too_unlike()
        piece.precision = max(coarsest(wiring, ours, self._dtypes), FLOAT32)
        if any(self.forms[link.entry].scaling for link in links):
            piece.precision = max(piece.precision, INT8)
        are_kept = {hints.kept_ops.get(op.id) for op in ours} == {op.id for op in theirs}
        is_edited = any(op.id in hints.changed or op.id in hints.changed_tables for op in ours)
        piece.is_changed = bool(piece.worst.error) or is_edited or not are_kept
        return piece

    def _our_ops(self, links: list[Link]) -> list[Node]:
        wiring, own = self.subject.wiring, {link.entry for link in links}
        pending = [wiring.producer[id] for link in links for id in (link.entry, *link.exits)]
        found: dict[int, Node] = {}
        while pending:
            if (op := pending.pop()).id in found:
                continue
            found[op.id] = op
            for id in wiring.needs[op.id]:
                is_entry = id in self._links and id not in own
                is_exit = id in self._exits and not self.converters.holds_its_pairs(op)
                if id in wiring.producer and not (is_entry or is_exit):
                    pending.append(wiring.producer[id])
        return wiring.in_order(found.values())

    def _before(self, piece: Piece) -> list[Piece]:
        needed = [*(self.forms[id].theirs for id in piece.our_border), *piece.their_border]
        return [self.piece_of[id] for id in needed if id in self.piece_of]

    def _in_order(self, pieces: list[Piece]) -> list[Piece]:
        """Return the pieces in the subject's own order, if the reference allows that."""
        before = {piece: self._before(piece) for piece in pieces}
        place = {piece: at for at, piece in enumerate(pieces)}
        if all(place[it] < place[piece] for piece in pieces for it in before[piece]):
            return pieces
        return [*TopologicalSorter(before).static_order()]

    def _made_up_for_by(self, piece: Piece) -> list[Link]:
        """Return the false links before a piece, across which something like a factor has moved."""
        near = [piece]
        for one in near:
            if len(near) < _MOST_PIECES_THAT_CANCEL:
                near += (it for it in dict.fromkeys(self._before(one)) if it not in near)
        odd = {it for it in near[1:] if it.is_far_off}
        for _ in near if odd else ():
            odd |= {it for it in near[1:] if not odd.isdisjoint(self._before(it))}
        if not odd:
            return []
        ops = self.subject.wiring.in_order(op for it in (*odd, piece) for op in it.ours)
        link = piece.worst
        if (made := self._our_half(ops, link).values.get(link.exit)) is None:
            return []
        error = error_of(self._reference[link.theirs], self.forms[link.exit].seen(flattened(made)))
        cancels = error < min(link.error, *(it.worst.error for it in odd if it.is_far_off)) / 2
        return [
            link for it in odd for link in it.links if cancels and link.theirs not in self._ends
        ]

    def _too_unlike(self) -> OpscopeError:
        return OpscopeError(
            f"{self.original.name} and {self.subject.name} have too few values in common "
            "for one's ops to stand in for the other's"
        )
