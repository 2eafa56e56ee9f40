"""The viewer and a payload, as one HTML file that asks for nothing else."""

import base64
import gzip
import hashlib
import html
from string import Template

from opscope.writers.html.script import VIEWER, script

_FRAME_HEIGHT = 640
_TELL_THE_THEME = (
    "const tell = () => this.isConnected"
    " ? this.contentWindow.postMessage({jpThemeLight: document.body.dataset.jpThemeLight}, '*')"
    " : observer.disconnect(), observer = new MutationObserver(tell);"
    "observer.observe(document.body, {attributeFilter: ['data-jp-theme-light']}); tell()"
)
"""What the frame does for `viewer/surroundings.js`, which cannot look out of its sandbox."""
_LARGE = 2_000_000


def document(title: str, payload: bytes) -> str:
    """Return the page. All of a model's text but the title is in base64, and so is no markup."""
    level = 6 if len(payload) < _LARGE else 2  # a tenth larger, in a fifth of the time
    data = _base64(gzip.compress(payload, compresslevel=level, mtime=0))
    return Template((VIEWER / "page.html").read_text("utf-8")).substitute(
        title=html.escape(title),
        # The same input gives the same file, and no input can know its own hash.
        nonce=hashlib.sha256(data.encode()).hexdigest()[:32],
        style=(VIEWER / "page.css").read_text("utf-8"),
        script=script(),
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


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
