"""The timeline of memory in the page."""

import opscope
from tests.helpers.support import DATA

_LIT = "viewer.mode.highlights(pane).markings[0].counts[0]"


def test_choosing_a_moment_lights_what_is_alive(show):
    found = opscope.memory(DATA / "sharded/jax_good.stablehlo.mlir.gz")
    page = show(found)
    assert page.inside(_LIT) == 0
    slider = page.all("#memory input")
    slider.focus()
    page.press("ArrowLeft", "ArrowRight")  # back at the peak
    made = {it["op"]["id"] for it in found.live if it["category"] not in ("inputs", "weights")}
    assert page.inside(_LIT) == len(made)
    page.press("Home")
    assert page.inside(_LIT) < len(made)
    assert page.text("#memory p").startswith("164 kB at %0")  # the arguments and one result
