"""Paddle's four forms, and its parameters."""

import json
import re
from itertools import zip_longest
from pathlib import Path
from random import Random
from typing import Any

from opscope.readers.formats.paddle import messages, ops
from tools.mutation import mutators, protobuf
from tools.mutation.mutators import Mutation
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data"
_EXTRA = "|".join(["op_device", *dict(ops.traits("", "relu").defaults)])
_LOOKS = r"shape|style|font\w+|\w*color|width|height"
_TRAINING = r"stop_gradient|persistable|trainable|is_parameter|is_distributed|need_clip"


def _files(*patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in sorted(_DATA.glob(pattern))]


def _in_a_program(content: bytes, random: Random) -> Mutation:
    """Change a field, and add to its place the op and attribute, or the variable, that it is in."""
    place, mutated = protobuf.field(messages.parser()(b"").DESCRIPTOR)(content, random)
    if place.startswith("blocks.ops") and (pair := _first_change("ops", content, mutated)):
        before, after = pair[0], pair[1] or type(pair[0])()
        lost = next((one.name for one in before.attributes if one not in after.attributes), "")
        is_empty = ".attributes" not in place and _filled(before) == _filled(after)
        place += f" in {before.type} at {'an empty slot' if is_empty else lost}"
    if place.startswith("blocks.variables") and (
        pair := _first_change("variables", content, mutated)
    ):
        ops = _parts("ops", content)
        users = {op.type for op in ops if any(pair[0].name in it.names for it in _filled(op))}
        is_a_list = pair[0].name in ("feed", "fetch")
        place += (
            " of no op" if is_a_list or not users else (" of an input" if "feed" in users else "")
        )
    return Mutation(place, mutated)


def _parts(field: str, content: bytes) -> list[Any]:
    return [part for block in messages.parser()(content).blocks for part in getattr(block, field)]


def _first_change(field: str, before: bytes, after: bytes) -> tuple[Any, Any] | None:
    pairs = zip_longest(_parts(field, before), _parts(field, after))
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


def _filled(op: Any) -> list[Any]:
    return [slot for slot in (*op.inputs, *op.outputs) if slot.names]


def _in_dot(content: bytes, random: Random) -> Mutation:
    """Change a token, and add to its place if that is in a node without edges."""
    place, mutated = mutators.token(content, random)
    at = next((at for at, (a, b) in enumerate(zip_longest(content, mutated)) if a != b), 0)
    node = re.findall(rb"^\s*(node_\d+)", content[:at], re.MULTILINE)[-1:]
    is_alone = node and len(re.findall(rb"%b\b" % node[0], content)) == 1
    return Mutation(place + (" of no op" if is_alone else ""), mutated)


def _in_json(content: bytes, random: Random) -> Mutation:
    """Change a leaf, and add to its place the op and the attribute that it is in."""
    place, mutated = mutators.json_value(content, random)
    before, after, names = json.loads(content), json.loads(mutated), []
    while isinstance(before, dict | list) and type(before) is type(after):
        if isinstance(before, dict):
            names += [before[key] for key in ("#", "N") if key in before]
            parts = [(before[key], after.get(key)) for key in before]
        else:
            parts = list(zip(before, after, strict=False))
        before, after = next(((a, b) for a, b in parts if a != b), (None, None))
    return Mutation(f"{place} in {' '.join(map(str, names))}", mutated)


_in_parameters = mutators.zip_member(lambda name: mutators.byte if ".pdiparams" in name else None)

TARGETS = [
    Target(
        "paddle-pdmodel",
        lambda: _files("paddle/*.pdmodel", "corpus/paddle/*.pdmodel"),
        _in_a_program,
        {
            "versions that one side lacks, or of unused ops": r"^(op_)?versions?\b",
            "numbers and parents of blocks": r"^blocks\.(index|parent|forward_block) ",
            "what is trained or saved": r"\.(checks_feed|is_parameter|stops_gradient|is_target) "
            r"|persistable .* of an input",
            "scopes, source lines and phases": r" at op_(callstack|namescope|role|role_var)$",
            "the lists of feed and fetch": r" in (feed|fetch) at (?!col)|ops dropped .* feed",
            "unused variables and empty slots": r"of no op$|an empty slot$",
            "spelled-out defaults": rf"dropped \(was (0|b'')\)|\.dense dropped"
            rf"|attributes dropped .* at ({_EXTRA})$",
            "which negative number marks a dynamic size": rf"dims changed \(was {2**64 - 1}\)",
        },
    ),
    Target(
        "paddle-pir-json",
        lambda: _files("paddle/*.json", "corpus/paddle/*.json"),
        _in_json,
        {
            "versions": r"^base_code",
            "names and scopes": r"(regions|blocks)\.\*\.# =|\.O\.\*\.% ="
            r"| (name|struct_name)( 0\.a_str)?$",
            "what is trained or saved": rf"{_TRAINING}|\.O?A\.\* = .* p$",
            "the id that a process gave to a Python function": r" backward_function_id 0\.a_i32$",
            "types that are stated twice": r"\.TT\..* 1\.fetch | 1\.data (shape|dtype)",
            "the width of an attribute's number": r"AT\.# = '0\.a_[if]\d+'",
            "the number and name of a CPU": r"= (0|'') in .* place 1\.a_place$",
            "spelled-out defaults": r"\.TT\.D\.\* = 0 ",
        },
    ),
    Target(
        "paddle-pdmodel-parameters",
        lambda: [_DATA / "paddle/legacy"],
        _in_parameters,
        {},
        "net.pdmodel",
    ),
    Target("paddle-pir-parameters", lambda: [_DATA / "paddle/pir"], _in_parameters, {}, "net.json"),
    Target(
        "paddle-pir-text",
        lambda: _files("paddle/*.pir.txt", "corpus/paddle/*.pir.txt"),
        mutators.token,
        {
            "names and scopes": r'name:"[^"]*«|^ *\([%\w, ]*«|, «inputs→'
            rf"|«(parameter|struct)_name→(dtype|shape|{_TRAINING})»",
            "what is trained or saved": rf"({_TRAINING})(:\[?[\w,]*«|→({_TRAINING}|struct_name)»)"
            r"|^ *\^",
            "types that are stated twice": r"\} : \([^()]*«|\.fetch\".* -> .*«"
            r"|\.data\".*[{,]((dtype|shape):[^:]*«|«(dtype|shape)→)",
            "one constant for an equal one": r"%«9→10», %10\) \{axes",
            "the number of no device": r"undefined:«",
            "which negative number marks a dynamic size": r"[<x]-«",
        },
    ),
    Target(
        "paddle-dot",
        lambda: _files("corpus/paddle/*.dot", "corpus/passes/paddle-conv/17_*.dot"),
        _in_dot,
        {
            "looks": rf'({_LOOKS})="[^"]*«|«({_LOOKS})→|^\}} //|^digraph',
            "unused variables": r"of no op$",
            "names, scopes and numbers": r'label="[^"]*«|«node_\d+→\w+»\[',
            "which negative number marks a dynamic size": r"-«",
        },
    ),
]
