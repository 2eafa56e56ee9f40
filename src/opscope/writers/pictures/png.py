"""PNG, through resvg and the bundled font."""

import math

from opscope.scene import fonts
from opscope.scene.picture import Picture
from opscope.support.errors import OpscopeError, warn
from opscope.writers.pictures import svg

SCALE = 2.0
SMALLEST_LEGIBLE_SCALE = 0.7
MOST_PIXELS = 80_000_000
LONGEST_SIDE = 32_000  # most viewers open nothing longer


def write(picture: Picture) -> bytes:
    width, height = picture.width * picture.zoom, picture.height * picture.zoom
    scale = min(SCALE, LONGEST_SIDE / max(width, height), math.sqrt(MOST_PIXELS / width / height))
    if scale < SMALLEST_LEGIBLE_SCALE:
        raise OpscopeError(
            f"the picture is {width:,.0f}×{height:,.0f} points, too large for a legible PNG; "
            "write an .svg, or show less with --depth, --scope or --around"
        )
    if scale < 1:
        warn(f"the PNG is scaled to {scale:.0%} to stay within what viewers open; an .svg is not")
    return of_svg(svg.write(picture, standalone=False), scale)


def of_svg(source: str, scale: float = SCALE) -> bytes:
    import resvg_py

    return bytes(
        resvg_py.svg_to_bytes(
            svg_string=source,
            zoom=scale,
            font_dirs=[str(fonts.FOLDER)],
            skip_system_fonts=not svg.needs_other_fonts(source, "PNG"),
        )
    )
