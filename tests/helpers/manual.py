"""The pages of the manual, and the examples on them."""

import contextlib
import re
from typing import NamedTuple

import opscope
from tests.helpers.support import REPO

PAGES = {path.name: path.read_text() for path in [REPO / "README.md", *REPO.glob("docs/*.md")]}

TUTORIAL = "tutorial.md"

_HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]*)|^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    place: str
    """The page and the heading, as in `diff.md#With git`."""
    text: str


def examples(*languages, pages=None):
    """Return the blocks of code in these languages. The tutorial's run in order, on their own."""
    found = []
    for page in pages or sorted(PAGES.keys() - {TUTORIAL}):
        content = PAGES[page]
        place = page
        for heading, language, text in _HEADING_OR_BLOCK.findall(content):
            if heading:
                place = f"{page}#{heading}"
            elif language in languages:
                found.append(Example(place, text))
    return found


def code_at(place, *languages):
    """Return all the code in these languages under one heading."""
    texts = [example.text for example in examples(*languages) if example.place == place]
    assert texts, f"no example at {place}"
    return "".join(texts)


def run_python(place, folder, /, **names):
    """Run the Python under a heading in a folder, given these variables, and return its own."""
    if place in dict(examples("py")):  # a fragment, whereas a `python` block has its imports
        names["opscope"] = opscope
    with contextlib.chdir(folder):
        exec(compile(code_at(place, "py", "python"), place, "exec"), names)
    return names


def run_docs_example(section, folder, /, **names):
    """Run the Python under this heading of docs/frameworks.md, and return what the folder holds."""
    run_python(f"frameworks.md#{section}", folder, **names)
    return sorted(path.name for path in folder.iterdir())
