"""The titles of open groups, and the cards of closed ones."""

from collections import Counter
from collections.abc import Iterator

from opscope.analysis.abridging.omission import Gap
from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.naming import block_name, name_below
from opscope.analysis.hierarchy.tree import Group, Item, groups_in, ops_in, walk
from opscope.analysis.summary import parameter_count
from opscope.ir import Model, Node, OpTraits
from opscope.ir.kinds import Category, Kind
from opscope.ir.traits import category
from opscope.scene.cards.card import HEAD_SIZE, TEXT_SIZE, Card, Line, Span, fit, shared_card
from opscope.scene.cards.labels import Labels
from opscope.scene.cards.numbering import joint_name
from opscope.scene.cards.variations import varying_rows
from opscope.scene.theme import Tone
from opscope.support.words import ELLIPSIS, plural, rounded

_TELLING: dict[Category | None, int] = {"contraction": 0, "movement": 2}
_BY_WEIGHT = (
    "contraction",
    "communication",
    "control",
    "normalization",
    "reduction",
    "activation",
    None,
    "quantization",
    "elementwise",
    "movement",
)
_LOOKUPS = Kind.GATHER, Kind.EMBEDDING, Kind.SCATTER
_SLIGHT = (
    Kind.RESHAPE,
    Kind.BITCAST,
    Kind.BROADCAST,
    Kind.COPY,
    Kind.CAST,
    Kind.CONSTANT,
    Kind.TUPLE,
)


class GroupCards:
    def __init__(self, folding: Folding, labels: Labels) -> None:
        self._folding, self._model, self._labels = folding, folding.model, labels
        self._totals: dict[tuple[int, ...], tuple[int, int]] = {}

    def frame(self, group: Group, outer_scope: int) -> Card:
        tone: Tone = "control" if group.kind == "op" else "group"
        title = self._title(group.folded or group, outer_scope, TEXT_SIZE + 0.5)
        return shared_card("frame", tone, title, stacked=bool(group.copies))

    def closed(self, group: Group, outer_scope: int) -> Card:
        group = group.folded or group
        items = (group.omitted.like if group.omitted else group).children
        counts = self.counts(items) + (" each" if group.copies else "")
        rows: list[Line] = [
            (Span(f"{self.counts([group])} in all" if group.variations else counts, "muted"),)
        ]
        if group.kind in ("part", "block"):
            rows.append((Span(telling_types(self._model, items), "muted"),))
        if variations := group.variations or self._labels.variations:
            rows += varying_rows(variations, ops_in(items, copies=True))
        title = self._title(group, outer_scope, HEAD_SIZE)
        return shared_card("box", "group", title, tuple(rows), stacked=bool(group.copies))

    def traffic_rows(self, group: Group) -> list[Line]:
        """Return how much a group communicates in all its blocks, unless its one op says that."""
        devices, absorbed = self._labels.devices, self._folding.absorbed
        first = group.children[0] if group.kind == "op" and not group.copies else None
        if not devices.issued or (isinstance(first, Node) and devices.own(first)):
            return []
        contents = (
            ([it for op in ops for it in (op, *absorbed.get(op.id, ()))], times)
            for ops, times, _ in _contents([group.folded or group])
        )
        return [*devices.group_rows(contents)]

    def counts(self, items: list[Item]) -> str:
        ops, parameters = self.totals(items)
        return plural(ops, "op") + (f" · {rounded(parameters)} params" if parameters else "")

    def totals(self, items: list[Item]) -> tuple[int, int]:
        """Return how many ops these items stand for, and how many parameters those use."""
        key = tuple(map(id, items))
        return self._totals.get(key) or self._totals.setdefault(key, self._count(items))

    def _count(self, items: list[Item]) -> tuple[int, int]:
        absorbed, values = self._folding.absorbed, self._model.values
        total = parameters = 0
        for ops, times, gap in _contents(items):
            folded = sum([len(absorbed[node.id]) for node in ops if node.id in absorbed])
            used = set().union(*[node.operands for node in ops])
            used |= {id for node in self._folding.behind(used, set()) for id in node.operands}
            if gap:  # a weight that all blocks share counts once
                used &= {value.id for value in (*gap.before.values, *gap.after.values)}
            total += times * (len(ops) + folded)
            weights = self._folding.flow.weights & used
            parameters += times * parameter_count([values[id] for id in weights])
        return total, parameters

    def details(self, group: Group) -> str:
        group = group.folded or group
        lines = [group.graph.name if group.graph else self._labels.scope_path(group.scope)]
        if group.kind == "scope":
            lines.append(self._model.scopes[group.scope].class_name)
        if group.idiom:
            lines.append(", ".join(node.op for node in group.idiom.ops))
        if group.copies:
            lines.append(f"repeated {len(group.copies) + 1:,} times")
        return "\n".join(filter(None, lines))

    def _title(self, group: Group, outer_scope: int, size: float) -> Line:
        name, kind = self._name(group, outer_scope)
        if group.copies:
            names = self.names_in(group, outer_scope)
            if names[0] != names[-1]:
                name = joint_name(names, 32)
        spans = [Span(name, "text", size, True), Span(kind and f" · {fit(kind, 32)}", "muted")]
        if group.copies:
            spans.append(Span(f"  ×{len(group.copies) + 1:,}", "accent", HEAD_SIZE, True))
        return tuple(span for span in spans if span.text)

    def _name(self, group: Group, outer_scope: int) -> tuple[str, str]:
        match group.kind:
            case "scope":
                path = "/".join(self._labels.scope_below(group.scope, outer_scope))
                return fit(path), self._model.scopes[group.scope].class_name
            case "graph" if group.graph and group.graph.kind != "body":
                kind = "entry" if group.graph.kind == "main" else "function"
                return fit(group.graph.name, 64), ", ".join(filter(None, (kind, group.graph.state)))
            case "graph":
                return fit(group.name), ""
            case "idiom" if group.idiom:
                return group.idiom.name, ""
            case "part":
                return self._part_name(group), f"part {group.name}"
            case "block" if group.name:
                last = f" {ELLIPSIS} {group.copies[-1].name}" if group.copies else ""
                return f"block {group.name}{last}", ""
            case "block":
                return "repeated", ""
        return "", ""

    def _part_name(self, part: Group) -> str:
        """Name a part by its first and its last module, or else by its main op."""
        ops = ops_in(part.children, copies=True)
        scoped: dict[int | None, Node] = {op.scope: op for op in ops if op.scope}
        paths = {scope: name_below(self._model, part.scope, op) for scope, op in scoped.items()}
        named = list(filter(None, [paths.get(op.scope) for op in ops])) if paths else []
        if 2 * len(named) <= len(ops):
            main = main_op(self._model, ops) if ops else None
            return fit(self._model.traits_of(main).short_name or main.op, 32) if main else ""
        ends = dict.fromkeys(map(self._top_module, (named[0], named[-1])))
        return f" {ELLIPSIS} ".join(fit(it, 32) for it in ends)

    @staticmethod
    def _top_module(path: str) -> str:
        """Return the first level of a path, with the index if it is a list of modules."""
        first, _, rest = path.partition("/")
        second = rest.partition("/")[0]
        return second if second.startswith(f"{first}.") else first

    def names_in(self, repeat: Group, outer_scope: int) -> list[str]:
        """Return the names of a repeat's blocks, or of the first and the last module in them."""
        ends = repeat, repeat.copies[-1]
        if repeat.kind != "block":
            return [self._module_name(it, outer_scope) for it in (repeat, *repeat.copies)]
        first, last = (self._op_names(end, repeat.scope) for end in ends)
        if (name := block_name(first, last)) and (other := block_name(last, first)):
            return [name, other]
        return [
            self._module_name(end, outer_scope, at) for at, end in zip((0, -1), ends, strict=True)
        ]

    def _op_names(self, block: Group, scope: int) -> list[str]:
        omitted = block.omitted
        ops = ops_in((omitted.like if omitted else block).children, copies=True)
        if omitted:
            ops = omitted.gap.counterparts(ops, omitted.number + 1)
        return [name_below(self._model, scope, op) for op in ops]

    def _module_name(self, group: Group, outer_scope: int, end: int = 0) -> str:
        """Return the name of a module, or of a block's first or, with an `end` of -1, its last."""
        omitted = group.omitted
        block = omitted.like if omitted else group
        while block.kind != "scope" and (inner := _with_modules(block.children)):
            block = [inner[end], *inner[end].copies][end]
        scope = block.scope if block.kind == "scope" else outer_scope
        scope = omitted.gap.scope_like(scope, omitted.number + 1) if omitted else scope
        return "/".join(self._labels.scope_below(scope, outer_scope))


def _with_modules(items: list[Item]) -> list[Group]:
    groups = (item for item in items if isinstance(item, Group))
    return [it for it in groups if any(inner.kind == "scope" for inner in groups_in([it]))]


def _contents(items: list[Item]) -> Iterator[tuple[list[Node], int, Gap | None]]:
    """Yield the ops in these items, and then those that stand for a gap, with how often they do."""
    found = walk(items, copies=True)
    yield [item for item in found if type(item) is Node], 1, None
    omitted = Counter([it.omitted[:2] for it in found if type(it) is Group and it.omitted])
    for (like, gap), times in omitted.items():
        yield ops_in([like], copies=True), times, gap


def main_op(model: Model, ops: list[Node]) -> Node:
    """Return the op that says most about these. Of equals, the last makes the result."""

    def rank(op: Node) -> tuple[int, bool]:
        kind = op.meaning.kind
        like = "reduction" if kind in _LOOKUPS else category(model.traits_of(op))
        return _BY_WEIGHT.index(like), kind in _SLIGHT

    lasts: dict[int, Node] = {}
    for op in reversed(ops):
        lasts.setdefault(id(op.meaning), op)
    return min(lasts.values(), key=rank)


def telling_types(model: Model, items: list[Item]) -> str:
    """List the types that say most about these ops: matmuls and the like first, reshapes last."""
    counts, traits = Counter[str](), dict[str, OpTraits]()
    for ops, times, _ in _contents(items):
        counts.update({op: times * it for op, it in Counter([node.op for node in ops]).items()})
        traits |= {op: model.traits_of(node) for op, node in {it.op: it for it in ops}.items()}
    ranks = {op: _TELLING.get(category(its_traits), 1) for op, its_traits in traits.items()}
    chosen = sorted(counts, key=lambda op: (ranks[op], -counts[op]))[:3]
    listed = ", ".join(fit(traits[op].short_name or op, 20) for op in chosen)
    return f"{listed}, {ELLIPSIS}" if len(counts) > 3 else listed
