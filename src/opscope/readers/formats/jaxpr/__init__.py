"""Jaxprs, as JAX prints them."""

import re

from opscope.readers.descriptor import (
    IN_PROGRAM_ORDER,
    FileReader,
    Format,
    Late,
    Printout,
    no_weights_in,
)

START = r"(?:let [^\s=]+ = )?\{ lambda\b"
_FIRST = re.compile(rf"\s*{START}")

JAXPR = Format(
    name="jaxpr",
    meanings=Late("jaxpr.meanings:TABLE"),
    distribution=Late("jaxpr.distribution:JaxprDistribution"),
    ordered_effects=IN_PROGRAM_ORDER,
    reader=FileReader(
        lambda source: bool(_FIRST.match(source.head_text())), Late("jaxpr.convert:read")
    ),
    without_weights=no_weights_in("a printed jaxpr"),
    printout=Printout(START, own_lines=START),
    live_classes={("jax", name): Late("jax:from_jaxpr") for name in ("Jaxpr", "ClosedJaxpr")},
)
