"""Each flag and each name that the manual mentions exists."""

import pkgutil
import re

import click
import pytest

import opscope
from opscope.cli import opscope as command
from tests.helpers.manual import PAGES

FLAGS_OF_OTHERS = {
    "benchmark_model": "--enable_op_profiling --use_xnnpack",
    "git": "--ext-diff",
    "mlir-opt": "--mlir-print-ir-after-all --mlir-print-ir-before-all --mlir-print-ir-tree-dir",
    "pytest": "--snapshot-update",
    "torchrun": "--nproc-per-node",
    "train.py": "--epochs",
    "trtexec": "--onnx --profilingVerbosity --exportLayerInfo --exportProfile",
    "XLA": "--xla_dump_to --xla_dump_hlo_as_proto --xla_dump_hlo_pass_re",
}

_MANUAL = "\n".join(PAGES.values())
_FLAG = re.compile(r"(?<![\w-])--[a-zA-Z][\w-]*")
_NAMES = set(re.findall(r"(?<![\w./])opscope(?:\.\w+)+", _MANUAL))


def flags_of(*commands):
    return {
        flag
        for each in commands
        for parameter in each.get_params(click.Context(each))
        for flag in parameter.opts + parameter.secondary_opts
    }


def test_the_flags_that_opscope_lacks_are_those_of_other_programs():
    unknown = set(_FLAG.findall(_MANUAL)) - flags_of(command, *command.commands.values())
    assert unknown == set(" ".join(FLAGS_OF_OTHERS.values()).split())


def test_a_flag_that_follows_a_command_belongs_to_it():
    uses = re.findall(rf"opscope ({'|'.join(command.commands)})\b(.*?)(?: -- |[`#\n])", _MANUAL)
    mentioned = {(name, flag) for name, rest in uses for flag in _FLAG.findall(rest)}
    assert mentioned
    assert {it for it in mentioned if it[1] not in flags_of(command.commands[it[0]])} == set()


# `opscope.readers` is a group of entry points.
@pytest.mark.parametrize("name", sorted(_NAMES - {"opscope.readers", "opscope.__all__"}))
def test_the_name_is_public(name):
    assert name.split(".")[1] in opscope.__all__
    pkgutil.resolve_name(name)
