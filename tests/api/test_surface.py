"""All that was released keeps working: the public surface only grows."""

import json
from pathlib import Path

import pytest

from tests.api.surface import command_surface, python_surface

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())

# The one default that changed on purpose. CHANGELOG.md has its upgrade step.
_DIFF = RELEASED["python"]["diff"]
_DIFF[_DIFF.index("weights KEYWORD_ONLY False")] = "weights KEYWORD_ONLY None"
RELEASED["commands"]["diff --weights"]["default"] = None


def broken_promises(released, now):
    """Return the parameters that make a call of the released function mean something else now."""

    def by_position(parameters):
        return [parameter for parameter in parameters if "POSITIONAL" in parameter.split()[1]]

    def is_required(parameter):
        _, kind, *default = parameter.split()
        return not default and not kind.startswith("VAR_")

    kept = [parameter for parameter in now if parameter in released]
    moved = [a for a, b in zip(by_position(released), by_position(now), strict=False) if a != b]
    moved += [a for a, b in zip(released, kept, strict=False) if a != b]
    required = [parameter for parameter in now if parameter not in kept and is_required(parameter)]
    return [parameter for parameter in released if parameter not in now] + moved + required


def test_python_names_and_parameters_stay():
    now = python_surface()
    assert RELEASED["python"].keys() <= now.keys()
    broken = {
        name: broken_promises(parameters, now[name] or [])
        for name, parameters in RELEASED["python"].items()
        if parameters is not None
    }
    assert {name: parameters for name, parameters in broken.items() if parameters} == {}


def test_flags_and_arguments_stay():
    now = command_surface()
    for name, released in RELEASED["commands"].items():
        assert set(released["choices"] or ()) <= set(now[name]["choices"] or ()), name
        for key in ("nargs", "multiple", "is_flag", "default"):
            assert now[name][key] == released[key], name
    old_commands = {name.split()[0] for name in RELEASED["commands"]}
    required = {
        name for name, takes in now.items() if takes["required"] and name.split()[0] in old_commands
    }
    assert required <= {name for name, takes in RELEASED["commands"].items() if takes["required"]}


A, B, C = "a POSITIONAL_OR_KEYWORD", "b POSITIONAL_OR_KEYWORD 1", "c KEYWORD_ONLY 2"


@pytest.mark.parametrize(
    ("now", "is_broken"),
    [
        ([A, B, "d POSITIONAL_OR_KEYWORD 0", "e KEYWORD_ONLY 0", C, "f VAR_KEYWORD"], False),
        ([A, C], True),
        ([B, A, C], True),
        ([A, "d POSITIONAL_OR_KEYWORD 0", B, C], True),
        ([A, "b KEYWORD_ONLY 1", C], True),
        ([A, B, "c KEYWORD_ONLY 3"], True),
        ([A, B, C, "d KEYWORD_ONLY"], True),
    ],
)
def test_what_counts_as_a_broken_promise(now, is_broken):
    assert bool(broken_promises([A, B, C], now)) == is_broken
