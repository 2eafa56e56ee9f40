"""The ops that a fused layer was made from, as TensorRT lists them in its name."""

import re

_JOINT = re.compile(r" \+ | \|\| |PWN\(|, ")
_COPY = "Reformatting CopyNode"
_MADE_UP = ("(Unnamed Layer*", "unsqueeze_node_after", "copied_squeeze")


def listed_in(name: str) -> tuple[str, ...]:
    """Return the parts of a name such as `Conv_0 + Relu_1`. A copy names only what it serves."""
    if name.startswith(_COPY):
        return ()
    parts = (part if "(" in part else part.rstrip(")") for part in _JOINT.split(name))
    return tuple(dict.fromkeys(part for part in parts if part and not part.startswith(_MADE_UP)))
