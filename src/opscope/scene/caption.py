"""The line under a picture, which says what it leaves out."""

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.tree import Group
from opscope.ir.model import CAPTION, SIGNATURE
from opscope.scene.cards.card import fit
from opscope.support.words import plural


def caption(folding: Folding, root: Group, inputs_as_weights: int, left_out: int, key: str) -> str:
    model = folding.model
    unused = len(folding.flow.unused_literals)
    folded, dead, total = map(folding.flow.count, (folding.folded, folding.dead, model.nodes))
    in_cards = folded - dead - len(folding.hidden)
    entry = model.metadata.get(SIGNATURE)
    which = f"outside {fit(entry)}" if entry else "for set-up, checkpoints and summaries"
    facts = [
        key,
        CAPTION in model.metadata and fit(model.metadata[CAPTION], 60),
        root.scope and fit(model.scope_path(root.scope), 60),
        in_cards and f"{in_cards:,} of {plural(total, 'op')} folded into cards",
        dead and f"{plural(dead, 'unused op')} folded away",
        folding.hidden and f"{plural(len(folding.hidden), 'op')} hidden",
        left_out and f"{plural(left_out, 'op')} {which} left out",
        inputs_as_weights and f"{plural(inputs_as_weights, 'input')} shown as weights",
        unused and f"{plural(unused, 'unused value')} not shown",
        not model.ordered_operands and "operand order unknown",
    ]
    return " · ".join(fact for fact in facts if fact and isinstance(fact, str))
