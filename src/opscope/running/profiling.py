"""Times the ops of a model in a runtime, in a capped child."""

from pathlib import Path

from opscope.running import jobs
from opscope.running.compiled import CompiledProgram
from opscope.running.deployed import Deployed
from opscope.running.engine import Profiled
from opscope.running.tensors import Array


def profile(side: Deployed, arrays: dict[str, Array], folder: Path) -> tuple[Profiled, str]:
    """Run a model a few times, leave the files in the folder, and say which runtime ran it."""
    wiring = side.plain.wiring
    return jobs.on_program(
        side, _profile, {id: arrays[wiring.name(id)] for id in wiring.inputs}, folder
    )


def _profile(
    program: CompiledProgram, inputs: dict[int, Array], folder: Path
) -> tuple[Profiled, str]:
    return program.profile(inputs, folder), program.runtime
