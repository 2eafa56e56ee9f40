"""What the command may do to its own process, and the library may not do to someone else's."""

_is_ours = False


def claim() -> None:
    """Declare that only opscope runs in this process, as in the command and its workers."""
    global _is_ours
    _is_ours = True


def is_ours() -> bool:
    return _is_ours
