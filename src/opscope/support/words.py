"""Small helpers for text that people read."""

import os
import re
from collections.abc import Sequence

ELLIPSIS = "…"

# Japanese has a space of its own, and Persian, Indic scripts and emoji need joiners.
_MAYBE_HIDDEN = re.compile(r"[^ -~\u3000\u200c\u200d]|(?<![^\0-\u024f])[\u200c\u200d]")
_PLAIN = b"\n" + bytes(range(ord(" "), ord("~") + 1))
_NAME = r"""[^/\\\s"':,;()]+"""
_HOME = re.compile(
    r"(?<![\w.~])(?:"
    rf"(?:/usr|/var|/mnt/[a-z])?/(?:home|Users)/{_NAME}"
    rf"|[A-Za-z]:[/\\]+Users[/\\]+(?:[^/\\\n:]{{1,64}}(?=[/\\])|{_NAME})"
    r"|/root(?=/\S{0,1000}\.\w{1,8}(?![\w/.]))"  # a file, not an op of a module called root
    r")"
)


def visible(text: str) -> str:
    """Spell out control characters, so that a name cannot drive a terminal or break XML."""
    if text.isprintable():
        return text
    return _MAYBE_HIDDEN.sub(lambda m: m[0] if m[0].isprintable() else ascii(m[0])[1:-1], text)


def visible_lines(text: str) -> str:
    if text.isascii() and not text.encode().translate(None, _PLAIN):  # ten times as fast
        return text
    return "\n".join(map(visible, text.split("\n")))


def without_home(text: str) -> str:
    """Return the text with `~` for each home folder, since pictures and pages get shared."""
    if "/" not in text and "\\" not in text:
        return text
    own = os.environ.get("HOME", "").rstrip("/")
    if own.count("/") > 1:  # it may be anywhere, as on a cluster
        text = text.replace(f"{own}/", "~/")
    return _HOME.sub("~", text) if "/home/" in text or "Users" in text or "/root/" in text else text


def shorten(text: str, limit: int) -> str:
    """Return the text with its middle cut out. Generated names tend to differ at their ends."""
    if len(text) <= limit:
        return text
    head = (limit - 1) // 2
    return text[:head] + ELLIPSIS + text[head + 1 - limit :]


def quoted(text: str) -> str:
    """Return a name as it appears in a message: quoted, visible and not too long."""
    return f"'{visible(shorten(text, 80))}'"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def rounded(count: int) -> str:
    """Return a large count in three digits, such as 23.5M."""
    for size, suffix in ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "K")):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return str(count)


def exact_and_rounded(count: int) -> str:
    return f"{count:,} ({rounded(count)})" if count >= 1000 else str(count)


def some(names: Sequence[str], limit: int = 3) -> str:
    """Return the first few names, quoted, and how many more there are."""
    listed = ", ".join(map(quoted, names[:limit]))
    return listed if len(names) <= limit else f"{listed} and {len(names) - limit:,} more"


def any_layer(path: str, levels: int = 0) -> str:
    """Return a module's path with `*` for its indices, or for the first few of them."""
    return re.sub(r"(?<![a-zA-Z\d])\d+(?=/|$)", "*", path, count=levels)
