"""The viewer's modules and a payload, as one HTML file that asks for nothing else."""

import base64
import gzip
import hashlib
import html
import json
import re
from pathlib import Path
from string import Template

_VIEWER = Path(__file__).parents[2] / "viewer"
_FRAME_HEIGHT = 640
_TELL_THE_THEME = (
    "const tell = () => this.isConnected"
    " ? this.contentWindow.postMessage({jpThemeLight: document.body.dataset.jpThemeLight}, '*')"
    " : observer.disconnect(), observer = new MutationObserver(tell);"
    "observer.observe(document.body, {attributeFilter: ['data-jp-theme-light']}); tell()"
)
"""What the frame does for `viewer/surroundings.js`, which cannot look out of its sandbox."""
_LARGE = 2_000_000
_COMMENTS_AND_INDENTS = re.compile(rb"/\*\*.*?\*/|^ *//[^\n]*|^ +", re.DOTALL | re.MULTILINE)
_NOT_IN_A_URL = re.compile(rb"\n+|[%#<]|[^ -~]")


def document(title: str, payload: bytes) -> str:
    """Return the page. All of a model's text but the title is in base64, and so is no markup."""
    level = 6 if len(payload) < _LARGE else 2  # a tenth larger, in a fifth of the time
    data = _base64(gzip.compress(payload, compresslevel=level, mtime=0))
    modules = {
        f"#viewer/{path.relative_to(_VIEWER).as_posix()}": _as_url(path)
        for path in sorted(_VIEWER.rglob("*.js"))
        if path.name != "schema.js"  # only types, which no module imports when it runs
    }
    return Template((_VIEWER / "page.html").read_text("utf-8")).substitute(
        title=html.escape(title),
        # The same input gives the same file, and no input can know its own hash.
        nonce=hashlib.sha256(data.encode()).hexdigest()[:32],
        style=(_VIEWER / "page.css").read_text("utf-8"),
        imports=json.dumps({"imports": modules}),
        # To name all at once spares the browser a round of loading for each level of imports.
        modules="".join(f'import "{name}";' for name in modules),
        data=data,
    )


def framed(page: str, still: str) -> str:
    """Return the page in a sandboxed frame, from which it cannot reach a notebook's own page.

    A notebook that is not trusted loses the frame and the style, and then shows `still`.
    """
    return (
        "<style>iframe + .opscope-still { display: none }</style>"
        f'<iframe title="opscope" sandbox="allow-scripts allow-downloads" allow="clipboard-write" '
        f'style="width:100%;height:{_FRAME_HEIGHT}px;border:1px solid #8884;box-sizing:border-box" '
        f'onload="{html.escape(_TELL_THE_THEME)}" '
        f'srcdoc="{html.escape(page)}"></iframe><div class="opscope-still">{still}</div>'
    )


def still_picture(svg: str) -> str:
    return f'<img alt="The graph" src="data:image/svg+xml;base64,{_base64(svg.encode())}">'


def still_text(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>"


def _as_url(module: Path) -> str:
    """Return a module as a URL. To escape only what must be takes a fifth less than base64."""
    code = _COMMENTS_AND_INDENTS.sub(b"", module.read_bytes())
    escaped = _NOT_IN_A_URL.sub(lambda it: b"%%%02X" % it[0][0], code)
    return f"data:text/javascript,{escaped.decode()}"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
