"""`opscope.draw_all`: a picture for each of many files."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from opscope.api import inputs
from opscope.api.drawing import Drawing, draw
from opscope.api.output import known_format
from opscope.series.discovery.numbered import stem
from opscope.support import files, tasks
from opscope.support.errors import OpscopeError, warn
from opscope.support.files import AnyPath
from opscope.support.words import plural


class Drawn(NamedTuple):
    written: list[Path]
    errors: list[str]


class _Job(NamedTuple):
    source: Path
    outputs: dict[Path, str]
    options: dict[str, Any]
    origin: Path


def draw_all(
    sources: Iterable[AnyPath],
    folder: AnyPath,
    *,
    format: str | Sequence[str] = "svg",
    executor: Executor | None = None,
    progress: tasks.Progress | None = None,
    **options: Any,
) -> list[Path]:
    """Draw each of several files into a folder.

    Args:
        sources: The files to draw.
        folder: Where the pictures go, named after their inputs. It is made if it is missing.
        format: One format or several.
        executor: Workers among which to share the files.
        progress: A function to call with the number of files done and the number of all.
        **options: Those of `draw`.

    Returns:
        The paths of the pictures.

    Raises:
        OpscopeError: A file is bad. That does not stop the others; the error comes at the end.

    Example:
        >>> opscope.draw_all(["a.onnx", "b.onnx"], "pictures", format=["svg", "png"])
    """
    written, errors = draw_each(sources, Path(folder), format, executor, progress, options)
    if errors:
        more = f" (and {plural(len(errors) - 1, 'more file')} failed)" if len(errors) > 1 else ""
        raise OpscopeError(errors[0] + more)
    return written


def draw_each(
    sources: Iterable[AnyPath],
    folder: Path,
    format: str | Sequence[str],
    executor: Executor | None,
    progress: tasks.Progress | None,
    options: dict[str, Any],
) -> Drawn:
    formats = [known_format(f, Drawing) for f in ([format] if isinstance(format, str) else format)]
    paths = {_whole(path): path for path in files.as_paths(sources)}
    jobs = [
        _Job(path, {folder / f"{name}.{f}": f for f in formats}, options, Path.cwd())
        for path, name in zip(paths.values(), _names(list(paths)), strict=True)
    ]
    read = (*paths.values(), *map(options.get, inputs.FILE_OPTIONS))
    inputs.of_models(*read).protect_from(path for job in jobs for path in job.outputs)
    files.make_folder(folder)

    drawn, said = Drawn([], []), []
    outcomes = tasks.run(_attempt, jobs, executor)
    for done, (job, outcome) in enumerate(zip(jobs, outcomes, strict=True), 1):
        said += [tasks.about(job.source, message) for message in outcome.warnings]
        if outcome.error:
            drawn.errors.append(tasks.about(job.source, outcome.error))
        else:
            drawn.written.extend(job.outputs)
        if progress:
            progress(done, len(jobs))
    for message in said:
        warn(message)
    return drawn


def _whole(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _names(paths: list[Path]) -> list[str]:
    """Name each picture, with as much of its path as tells it apart, as in `rank0_model`."""
    if not paths:
        return []
    root = os.path.commonpath([path.parent for path in paths])
    parts = [path.relative_to(root).parts for path in paths]
    stems = [stem(path) for path in paths]
    for names in (
        stems,
        ["_".join((*folders, name)) for (*folders, _), name in zip(parts, stems, strict=True)],
        ["_".join(its_parts) for its_parts in parts],
    ):
        if len({name.casefold() for name in names}) == len(names):
            return names
    return [f"{number}_{name}" for number, name in enumerate(stems)]


def _attempt(job: _Job) -> tasks.Outcome[None]:
    return tasks.attempt(partial(_draw, job))


def _draw(job: _Job) -> None:
    drawing = draw(tasks.reachable(job.source, job.origin), **job.options)
    files.write_all(
        {tasks.reachable(path, job.origin): drawing.bytes(f) for path, f in job.outputs.items()}
    )
