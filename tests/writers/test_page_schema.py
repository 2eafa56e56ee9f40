"""The viewer is typed, and its types are those with which Python writes the payload."""

import re

from opscope.writers.html.script import script
from tests.helpers.support import REPO
from tools import make_page_schema

VIEWER = REPO / "src/opscope/viewer"


def test_the_viewers_types_are_up_to_date():
    committed = make_page_schema.TARGET.read_text()
    assert committed == make_page_schema.source(), "run: python -m tools.make_page_schema"


def test_nothing_in_the_viewer_is_typed_as_any():
    untyped = re.compile(r"@\w+ \{[^\n]*\bany\b[^\n]*\}")
    assert not [path.name for path in VIEWER.rglob("*.js") if untyped.search(path.read_text())]


def test_the_script_has_every_module_and_nothing_that_would_end_it():
    modules = {path.relative_to(VIEWER).as_posix() for path in VIEWER.rglob("*.js")}
    defined = re.findall(r'(?m)^modules\["(.+)"\] =', script())
    assert sorted(defined) == sorted(modules - {"data/schema.js"})
    assert not re.search(r"(?im)^(import|export)\b|</script|<!--", script())
