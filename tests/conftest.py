import io
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from opscope.cli import run
from opscope.readers import registry
from tests.helpers.needs import markers_of
from tests.helpers.support import need

# The tests run these runtimes themselves too, and those must not report to their makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(config, items):
    plugins = config.pluginmanager.list_name_plugin()
    conftests = {Path(name).parent: it for name, it in plugins if name.endswith("conftest.py")}
    for test in items:
        in_reach = [conftests[folder] for folder in test.path.parents if folder in conftests]
        for marker in markers_of(test, in_reach):
            test.add_marker(marker)


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def torch():
    return need("torch")


@pytest.fixture
def unknown_plugins():
    """A process searches for them once, and another test may have done so."""
    registry._plugins.cache_clear()
    yield
    registry._plugins.cache_clear()


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return Result(run([str(argument) for argument in arguments]), *capfd.readouterr())

    return command
