"""The `heat` option of pictures."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from opscope.api.measuring.timer import Timer
from opscope.measure.comms.collectives import issued_in
from opscope.measure.costs import Costs
from opscope.measure.gaps import gap_notes
from opscope.measure.memory.usage import Usage
from opscope.measure.own_numbers import own_numbers
from opscope.measure.units import MEASURES
from opscope.scene.heat.scale import Heat, heat_of, held_heat, own_heat, traffic_heat
from opscope.scene.overlays import Overlay
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import quoted

_NAMED = *MEASURES, "held", "comms"

HeatOption = str | os.PathLike[str] | Mapping[Any, float]


def checked_heat(heat: HeatOption | None, timer: Timer) -> HeatOption:
    """Return what to paint, which is the time if nothing else is asked for."""
    if heat == "time":
        timer.require()
    if isinstance(heat, str) and heat not in _NAMED and "." not in heat and not Path(heat).exists():
        raise OpscopeError(
            f"unknown heat {quoted(heat)}; give {', '.join(_NAMED)}, device or a CSV file"
        )
    return "time" if heat is None else heat


def with_heat(overlay: Overlay, costs: Costs, heat: HeatOption) -> Overlay:
    """Return the overlay with the heat of these costs, which may be those of a slice."""
    if isinstance(heat, str) and heat in MEASURES:
        painted = heat_of(costs, heat)
        if painted.unknown:
            warn("; ".join(gap_notes(costs)))
        elif not painted.total:
            warn(f"no heat to show: these ops have no {MEASURES[heat].title}")
    elif heat == "held":
        painted = held_heat(Usage(costs.whole or costs))
    elif heat == "comms":
        painted = _traffic(costs)
        if not painted.numbers:
            warn("no heat to show: these ops have no collectives")
    else:
        painted = own_heat(costs, own_numbers(heat, costs.whole or costs))
    return painted_by(overlay, painted, costs)


def painted_by(overlay: Overlay, heat: Heat, costs: Costs) -> Overlay:
    def others() -> list[Heat]:
        heats = [heat_of(costs, name) for name in MEASURES if name != heat.name]
        heats += [] if heat.name == "comms" else [_traffic(costs)]
        return [other for other in heats if other.total]

    return replace(overlay, heat=heat, other_heats=others)


def _traffic(costs: Costs) -> Heat:
    return traffic_heat((costs.whole or costs).flow, issued_in(costs))
