"""The timeline of memory, as SVG."""

import html
import math
from collections.abc import Iterator
from itertools import accumulate

from opscope.measure.units import bytes_text
from opscope.scene import fonts
from opscope.scene.theme import Theme
from opscope.scene.timeline import Timeline
from opscope.support.words import visible
from opscope.writers.pictures.markup import short

COLUMNS = 320
_LEFT, _TOP, _WIDTH, _HEIGHT, _LEGEND, _BOTTOM = 68, 56, 640, 280, 210, 44
_LINE, _TICKS, _NARROWEST_NAMED = 22, 5, 36


def write(timeline: Timeline, title: str, theme: Theme, *, standalone: bool = True) -> str:
    families = (*fonts.LOOKALIKES, "sans-serif") if standalone else (fonts.FAMILY,)
    width, height = _LEFT + _WIDTH + _LEGEND, _TOP + _HEIGHT + _BOTTOM
    chart = _Chart(timeline, theme)
    parts = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{", ".join(families)}" font-size="12" '
        f'fill="{theme.inks["text"]}">',
        f'<rect width="{width}" height="{height}" fill="{theme.background}"/>',
        _text(_LEFT, 24, title, 'font-size="14" font-weight="bold"'),
        *(*chart.grid(), *chart.areas(), *chart.phases(), *chart.peak(), *chart.legend()),
        "</svg>\n",
    )
    return "\n".join(parts)


def _text(x: float, y: float, words: str, look: str = "") -> str:
    return f'<text x="{short(x)}" y="{short(y)}" {look}>{html.escape(visible(words))}</text>'


class _Chart:
    def __init__(self, timeline: Timeline, theme: Theme) -> None:
        self._timeline, self._theme = timeline, theme
        self._most = sum(timeline.moments[timeline.peak].stack)
        self._muted = f'fill="{theme.inks["muted"]}"'

    def _x(self, column: float) -> float:
        return _LEFT + _WIDTH * column / len(self._timeline.moments)

    def _y(self, bytes: float) -> float:
        return _TOP + _HEIGHT * (1 - bytes / (self._most or 1))

    def grid(self) -> Iterator[str]:
        least = max(1, self._most / _TICKS)
        power = 10 ** math.floor(math.log10(least))
        step = next(it * power for it in (1, 2, 5, 10) if it * power >= least)
        for bytes in range(0, self._most + 1, step):
            y = self._y(bytes)
            yield f'<path d="M{_LEFT} {short(y)}h{_WIDTH}" stroke="{self._theme.frame_stroke}"/>'
            yield _text(_LEFT - 8, y + 4, bytes_text(bytes), f'text-anchor="end" {self._muted}')

    def areas(self) -> Iterator[str]:
        """Yield the layers from the top, each down to the axis, so that no seam shows."""
        layers = self._timeline.layers
        columns = (accumulate(it) for it in zip(*(it.heights for it in layers), strict=True))
        for layer, tops in reversed([*zip(layers, zip(*columns, strict=True), strict=True)]):
            steps = (f"V{short(self._y(it))}H{short(self._x(at))}" for at, it in enumerate(tops, 1))
            outline = f"M{_LEFT} {_TOP + _HEIGHT}{''.join(steps)}V{_TOP + _HEIGHT}Z"
            yield f'<path d="{outline}" fill="{layer.colour}" data-category="{layer.category}"/>'

    def phases(self) -> Iterator[str]:
        y, look = _TOP + _HEIGHT, f'text-anchor="middle" {self._muted}'
        for phase, start, end in self._timeline.stretches:
            left, right = self._x(start) + 1, self._x(end) - 1
            bracket = f"M{short(left)} {y + 4}v5H{short(right)}v-5"
            yield f'<path d="{bracket}" fill="none" stroke="{self._theme.edge}"/>'
            if right - left >= _NARROWEST_NAMED:
                yield _text((left + right) / 2, y + 24, phase, look)
        if not self._timeline.stretches:
            yield _text(_LEFT + _WIDTH / 2, y + 20, "ops, in the order in which they run", look)

    def peak(self) -> Iterator[str]:
        x, ink = self._x(self._timeline.peak + 0.5), self._theme.inks["text"]
        line = f"M{short(x)} {_TOP - 6}v{_HEIGHT + 6}"
        yield f'<path d="{line}" stroke="{ink}" stroke-dasharray="3"/>'
        yield _text(x, _TOP - 10, bytes_text(self._most), 'text-anchor="middle" font-weight="bold"')

    def legend(self) -> Iterator[str]:
        left, right = _LEFT + _WIDTH + 16, _LEFT + _WIDTH + _LEGEND - 12
        yield _text(right, _TOP + 10, "at the peak", f'text-anchor="end" {self._muted}')
        for row, (category, colour, heights) in enumerate(reversed(self._timeline.layers), 1):
            y = _TOP + 10 + row * _LINE
            yield f'<rect x="{left}" y="{y - 10}" width="12" height="12" rx="2" fill="{colour}"/>'
            yield _text(left + 18, y, category)
            yield _text(right, y, bytes_text(heights[self._timeline.peak]), 'text-anchor="end"')
