"""Whether the outputs of two runs agree."""

import numpy as np

from opscope.running import classes
from opscope.running.closeness import Precision, Tolerance, deviation, is_real, lost_group
from opscope.running.findings import OutputError
from opscope.running.program import Tensor, flattened
from opscope.support.words import shorten


def judged(
    name: str,
    expected: Tensor,
    actual: Tensor,
    tolerance: Tolerance,
    precision: Precision,
    *,
    are_scores: bool = False,
    keeps_dtypes: bool = True,
    counts_flips: bool = True,
) -> OutputError:
    """Compare one output with its counterpart. Dtypes, keys and lengths are results too."""
    a, b = flattened(expected), flattened(actual)
    agrees = tolerance.allows_output(a, b, precision, by_channel=not are_scores)
    scores = classes.compared(a, b) if are_scores and counts_flips and a.shape == b.shape else None
    remarks: list[str] = []
    if not agrees and tolerance.allows(a, b, 0.1, precision) and precision.is_coarse:
        remarks += filter(None, [lost_group(a, b, precision.output, not are_scores)])
    if scores and not (scores.agree or tolerance.is_given):
        agrees = False
    if (forms := (_form(expected), _form(actual)))[0] != forms[1]:
        agrees = False
        remarks.append(" → ".join(shorten(it, 80) for it in forms))
    elif keeps_dtypes and a.dtype != b.dtype and a.dtype.kind not in "OUS":
        agrees &= keeps_its_form(expected, actual)
        remarks.append(f"{a.dtype} → {b.dtype}")
    return OutputError(name, deviation(a, b), agrees, scores, tuple(remarks))


def keeps_its_form(expected: Tensor, actual: Tensor) -> bool:
    """Return whether two outputs have the same keys and lengths, and one dtype or two of floats."""
    a, b = flattened(expected).dtype, flattened(actual).dtype
    is_alike = a == b or a.kind in "OUS" or (is_real(a) and is_real(b))
    return is_alike and _form(expected) == _form(actual)


def _form(tensor: Tensor) -> str:
    """Return all that `flattened` leaves out of a sequence or a map."""
    if isinstance(tensor, np.ndarray):
        return "a tensor"
    items = tensor if isinstance(tensor, list) else [tensor]
    forms = (
        f"keys {list(it)}" if isinstance(it, dict) else f"shape {list(np.shape(it))}"
        for it in items
    )
    return "nothing" if tensor is None else f"{len(items)} × ({'; '.join(dict.fromkeys(forms))})"
