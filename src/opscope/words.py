"""Small helpers for text that people read."""

from collections.abc import Sequence

ELLIPSIS = "…"


def visible(text: str) -> str:
    """Spell out control characters, so that a name cannot drive a terminal or break XML."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shorten(text: str, limit: int) -> str:
    """Cut from the middle: generated names tend to differ at their ends."""
    if len(text) <= limit:
        return text
    head = (limit - 1) // 2
    return text[:head] + ELLIPSIS + text[head + 1 - limit :]


def quoted(text: str) -> str:
    """A name as it appears in a message."""
    return f"'{visible(shorten(text, 80))}'"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def rounded(count: int) -> str:
    """A large count at a glance: 23.5M."""
    for size, suffix in ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "K")):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return str(count)


def some(names: Sequence[str], limit: int = 3) -> str:
    """The first few names, and how many more there are."""
    listed = ", ".join(map(quoted, names[:limit]))
    return listed if len(names) <= limit else f"{listed} and {len(names) - limit:,} more"
