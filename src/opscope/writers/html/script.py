"""The viewer's modules as one script, which a browser starts far sooner than sixty modules."""

import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

VIEWER = Path(__file__).parents[2] / "viewer"

_DOC_COMMENT = re.compile(r"/\*\*.*?\*/", re.DOTALL)
_INDENT_AND_COMMENTS = re.compile(r"\n(?:\s++|//.*+)++")
_IMPORT = re.compile(r'\nimport (\{[^}]*\}) from "#viewer/([^"]+)";')
_EXPORT = re.compile(r"\nexport ((?:async )?(?:function\*?|const|class) (\w+))")


@cache
def script() -> str:
    """Return each module as a block, after those that it imports. `modules` has their exports."""
    sources = {
        path.relative_to(VIEWER).as_posix(): _without_comments(path.read_text("utf-8"))
        for path in sorted(VIEWER.rglob("*.js"))
    }
    imports = {name: [it for _, it in _IMPORT.findall(code)] for name, code in sources.items()}
    order = TopologicalSorter(imports).static_order()
    used = {"main.js"}.union(*imports.values())  # the others have only types
    blocks = (_block(name, sources[name]) for name in order if name in used)
    return "".join(["const modules = (globalThis.modules = {});\n", *blocks])


def _without_comments(code: str) -> str:
    return _INDENT_AND_COMMENTS.sub("\n", _DOC_COMMENT.sub("", f"\n{code}"))


def _block(name: str, code: str) -> str:
    exports = ", ".join(exported for _, exported in _EXPORT.findall(code))
    code = _EXPORT.sub(r"\n\1", _IMPORT.sub(r'\nconst \1 = modules["\2"];', code))
    return f'{{{code}modules["{name}"] = {{ {exports} }};\n}}\n'
