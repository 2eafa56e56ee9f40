"""Makes a picture fit: first by wrapping it, and then by closing groups."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from opscope.analysis.flow import Flow
from opscope.layout.direction import transposed
from opscope.layout.engine import Planner, least_width, planner
from opscope.scene.cards.card import LABEL_SIZE, PORT_LABEL_SIZE
from opscope.scene.options import Options, size_of_fit
from opscope.scene.overlays import Overlay
from opscope.scene.picture import MARGIN, Picture, arrange, framed, measure
from opscope.scene.pipeline import ever_smaller_scenes
from opscope.scene.scene import Scene
from opscope.scene.styles import STYLES
from opscope.scene.wrapping import Wrapper
from opscope.support.errors import warn
from opscope.support.phases import phase

_SMALLEST_TEXT = 9.0
_LARGEST_ZOOM = 1.7
_LONGEST_SIDE = 3000.0
_LEFT_ALONE = 1200.0
_SLIMMEST = 3.0
_SCREEN = 1.5
_MOST_COLUMNS = 14
_AREA_OF_A_BOX = 2500.0  # no card with its gaps is smaller
_ALWAYS_TRIED = 50
_FAR_TOO_LARGE = 0.4


class _Room(NamedTuple):
    """The size to fit. If it is not `exact`, any shape up to 1:3 will do, and nothing is scaled."""

    width: float
    height: float
    exact: bool

    def zoom(self, picture: Picture) -> float:
        return min(self.width / picture.width, self.height / picture.height)

    def holds(self, picture: Picture) -> bool:
        short, long = sorted((picture.width, picture.height))
        if not self.exact:
            return long <= _LEFT_ALONE or (long <= _LONGEST_SIDE and long <= _SLIMMEST * short)
        has_ports = any(box.card.ports for box in picture.scene.boxes)
        return self.zoom(picture) * (PORT_LABEL_SIZE if has_ports else LABEL_SIZE) >= _SMALLEST_TEXT

    def merit(self, picture: Picture) -> tuple[bool, float]:
        if self.exact:
            return self.holds(picture), min(self.zoom(picture), _LARGEST_ZOOM)
        return self.holds(picture), min(_SCREEN / picture.width, 1 / picture.height)


def is_fitted(options: Options) -> bool:
    """Return whether a picture with these options has a size to fit."""
    if options.fit is None:
        return options.depth is None and STYLES[options.style].default_depth is None
    return options.fit != "none"


@phase("laying out")
def fit_picture(
    flow: Flow, options: Options, overlay: Overlay | None = None
) -> tuple[Scene, Picture]:
    """Return the fullest scene that fits the size asked for, and its wrapped picture."""
    room = _Room(_LONGEST_SIDE, _LONGEST_SIDE, exact=False)
    if options.fit:
        room = _Room(*size_of_fit(options.fit), exact=True)
    most_boxes, plan_once = room.width * room.height / _AREA_OF_A_BOX, planner()
    for scene in ever_smaller_scenes(flow, options, overlay):
        if len(scene.boxes) > max(most_boxes, _ALWAYS_TRIED):
            continue
        across = room.width if scene.direction == "down" else room.height
        if across < _FAR_TOO_LARGE * least_width(*measure(scene)):
            most_boxes = len(scene.boxes) / 2  # a row of a thousand edges is slow to lay out
            continue
        picture = max(_wrappings(scene, room, options, plan_once), key=room.merit)
        if room.holds(picture):
            return scene, _scaled(picture, room, fills=options.fit == "slide")
        if room.zoom(picture) < _FAR_TOO_LARGE:
            most_boxes = len(scene.boxes) / 2
    picture = max(_wrappings(scene, room, options, plan_once), key=room.merit)
    if room.exact:
        warn(
            f"with its groups closed the picture needs {picture.width:,.0f}×{picture.height:,.0f} "
            "points at reading size; show less with --scope, --around or --detail low"
        )
    return scene, picture


def _wrappings(
    scene: Scene, room: _Room, options: Options, plan_once: Planner
) -> Iterator[Picture]:
    """Yield the scene in one column, and then in the numbers of columns that promise most."""
    yield (plain := arrange(scene, options.engine, plan_once))
    is_settled = room.zoom(plain) >= _LARGEST_ZOOM if room.exact else room.holds(plain)
    if is_settled or options.engine != "opscope" or not scene.boxes:
        return
    is_down = scene.direction == "down"
    upright = plain.layout if is_down else transposed(plain.layout)
    across, along = (room.width, room.height)[:: 1 if is_down else -1]
    if upright.width > 2 * across:
        return  # it is too wide, which more columns do not mend
    shape = across / along if room.exact else _SCREEN ** (1 if is_down else -1)
    wrapper = Wrapper(scene, upright.rects)
    # Wrapped columns are narrower than the whole, since each is laid out anew.
    likely = math.sqrt(shape * upright.height / (0.8 * upright.width + 60))
    fewest = max(2, math.floor(likely) - 1, math.ceil(upright.height / along))
    longest = along - 4 * MARGIN - (plain.height - plain.layout.height if is_down else 0)
    for columns in range(fewest, min(fewest + 3, wrapper.most_columns, _MOST_COLUMNS) + 1):
        yield (wrapped := arrange(wrapper.wrapped(columns, longest), plan_once=plan_once))
        reached = wrapped.width / wrapped.height if is_down else wrapped.height / wrapped.width
        if reached > shape:
            return


def _scaled(picture: Picture, room: _Room, fills: bool) -> Picture:
    if not room.exact:
        return picture
    zoom = min(room.zoom(picture), _LARGEST_ZOOM if fills else 1)
    size = (room.width / zoom, room.height / zoom) if fills else (picture.width, picture.height)
    return framed(picture, *size, zoom)
