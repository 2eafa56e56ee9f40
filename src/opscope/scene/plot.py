"""A small plot of one measure against another."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from opscope.layout import Layout
from opscope.scene.cards.card import LABEL_SIZE, Line, Span, Text, line_width
from opscope.scene.picture import MARGIN, Picture, Stroke, framed
from opscope.scene.scene import Scene
from opscope.scene.theme import Theme

_WIDTH, _HEIGHT = 520.0, 260.0
_LEFT, _RIGHT, _TOP, _BOTTOM = 56.0, 40.0, 28.0, 36.0
_MOST_TICKS = 6


class Dot(NamedTuple):
    x: float
    y: float
    label: str = ""
    is_chosen: bool = False


class Axis(NamedTuple):
    title: str
    text: Callable[[float], str]


def plot(
    title: str,
    dots: Sequence[Dot],
    axes: tuple[Axis, Axis],
    bound: tuple[float, str] | None,
    theme: Theme,
) -> Picture:
    """Return the dots joined from left to right, with a dashed line at a bound on their height."""
    dots = sorted(it for it in dots if math.isfinite(it.y))
    heights = [it.y for it in dots] + ([bound[0]] if bound else [])
    xs, ys = _ticks([it.x for it in dots]), _ticks(heights)
    right, bottom = _WIDTH - _RIGHT, _HEIGHT - _BOTTOM

    def place(x: float, y: float) -> tuple[float, float]:
        across, up = (x - xs[0]) / (xs[-1] - xs[0]), (y - ys[0]) / (ys[-1] - ys[0])
        return _LEFT + across * (right - _LEFT), bottom - up * (bottom - _TOP)

    strokes, texts = [], [Text(0, _TOP - 14, _muted(axes[1].title))]
    texts.append(_centred((_LEFT + right) / 2, _HEIGHT - 4, _muted(axes[0].title)))
    for y in ys:
        strokes.append(Stroke([place(xs[0], y), place(xs[-1], y)], theme.frame_stroke, 0.6))
        line = _muted(axes[1].text(y))
        texts.append(Text(_LEFT - 6 - line_width(line), place(xs[0], y)[1] + 3, line))
    texts += (_centred(place(x, ys[0])[0], bottom + 14, _muted(axes[0].text(x))) for x in xs)
    if bound:
        ends = [place(xs[0], bound[0]), place(xs[-1], bound[0])]
        strokes.append(Stroke(ends, theme.mark, dashed=True))
        line = _muted(bound[1])
        texts.append(Text(ends[0][0] + 4, ends[0][1] - 4, line))
    strokes += [Stroke([place(it.x, it.y) for it in dots], theme.edge, 1.2)] if dots else []
    for dot in dots:
        x, y = place(dot.x, dot.y)
        strokes.append(
            Stroke([(x, y)], theme.mark if dot.is_chosen else theme.edge, 9 if dot.is_chosen else 5)
        )
        if dot.label:
            line = (Span(dot.label, bold=dot.is_chosen),)
            texts.append(Text(min(x + 6, _WIDTH - line_width(line)), y - 8, line))
    picture = Picture(
        Scene([], [], theme, title, ""),
        Layout(_WIDTH, _HEIGHT, [], []),
        0,
        0,
        (0, 0),
        texts,
        [],
        strokes=strokes,
    )
    return framed(picture, _WIDTH + 2 * MARGIN, _HEIGHT + 4 * MARGIN)


def _ticks(numbers: Sequence[float]) -> list[float]:
    """Return round numbers in equal steps, from below the least of these to above the greatest."""
    low, high = min(numbers, default=0), max(numbers, default=1)
    span = high - low or abs(high) or 1
    unit = 10 ** math.floor(math.log10(span / _MOST_TICKS))
    step = next(it * unit for it in (1, 2, 5, 10, 20) if span / (it * unit) <= _MOST_TICKS - 1)
    first = math.floor(low / step)
    return [it * step for it in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _muted(text: str) -> Line:
    return (Span(text, "muted", LABEL_SIZE),)


def _centred(x: float, y: float, line: Line) -> Text:
    return Text(x - line_width(line) / 2, y, line)
