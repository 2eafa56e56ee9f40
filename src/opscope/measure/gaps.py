"""Words for what the costs leave out."""

import shlex
from collections import defaultdict

from opscope.measure.costs import Costs, count_types
from opscope.shapes.pinning import needed_sizes
from opscope.support.words import ELLIPSIS, plural, shorten

_MOST_TYPES = 5
_REASONS = {
    "shape": "not counted, for lack of shapes",
    "formula": "not counted, for lack of a formula",
    "opaque": "not counted, as a setting or an operand is not understood",
    "trips": "counted as one trip, as the number is unknown",
}


def needed_dims(costs: Costs) -> list[str]:
    """Return the sizes of the inputs that need a number, if any op lacks its shapes."""
    is_needed = any(op.gap in ("shape", "trips") for op in costs.ops)
    return needed_sizes(costs.flow.model) if is_needed else []


def gap_notes(costs: Costs) -> list[str]:
    by_gap = defaultdict(list)
    for op in costs.ops:
        if op.gap:
            by_gap[op.gap].append(op)
    notes = []
    for gap, ops in by_gap.items():
        types = count_types(ops)
        listed = [
            f"{shorten(op, 40)} ×{count:,}" for op, count in list(types.items())[:_MOST_TYPES]
        ]
        listed += [ELLIPSIS] if len(types) > _MOST_TYPES else []
        notes.append(f"{plural(sum(types.values()), 'op')} {_REASONS[gap]}: {', '.join(listed)}")
    if by_gap and (dims := needed_dims(costs)):
        options = (f"--dim {shlex.quote(f'{name}=N')}" for name in dims)
        notes.append(f"the inputs have open sizes; give {' '.join(options)}")
    return notes
