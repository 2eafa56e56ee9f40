"""The descriptor of a format: all that the rest of opscope knows about it."""

import importlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from opscope.ir import Model, OpTraits
from opscope.ir.importer import Derivation
from opscope.ir.traits import Effect, TraitsLookup
from opscope.readers.input.folders import GraphFiles
from opscope.readers.input.logs import Entry
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.source import Source

if TYPE_CHECKING:
    from opscope.dot import parser

IN_PROGRAM_ORDER: frozenset[Effect] = frozenset({"communication", "random", "io", "mode"})
"""`Format.ordered_effects` for programs that run from top to bottom."""


class Unshaped(Struct, frozen=True):
    """A model as its reader leaves it, with the steps that go around the pass for shapes."""

    model: Model
    infer_natively: Callable[[], None] | None = None
    """Adds the types that the framework's own inference finds. It runs if the pass leaves gaps."""
    derive: Sequence[Derivation] = ()
    """What needs the shapes."""


Converter = Callable[[Any, ReadOptions], Model | Unshaped]
"""Makes a model of a framework's own object."""


class Late(Struct, frozen=True):
    """A function of the `formats` package, as `module:name`, imported when it is first called."""

    path: str

    def resolve(self) -> Any:
        module, _, name = self.path.partition(":")
        return getattr(importlib.import_module(f"opscope.readers.formats.{module}"), name)

    def __call__(self, *arguments: Any) -> Any:
        return self.resolve()(*arguments)


class FileReader(Struct, frozen=True):
    """Recognises and reads the files of a format."""

    detect: Callable[[Source], bool]
    read: Callable[[Source], Model | Unshaped]
    digests: Callable[[Source], Mapping[str, str]] | None = None
    """Hashes each weight by name, for third-party readers. Built-in ones set `Value.digest`."""
    named_files: Callable[[Source], Iterable[str]] | None = None
    """Lists the files that go with a model, by their paths from its folder. It hashes nothing."""


class Printout(Struct, frozen=True):
    """Regular expressions that find a text format's graph among a program's other output."""

    first_words: str
    """Matches where a graph starts."""
    own_lines: str | None = None
    """Matches the lines that go on with a graph after its braces have closed, and no other output.

    It is None for a format whose reader skips other output by itself.
    """


class Log(Struct, frozen=True):
    """How a compiler prints dump after dump."""

    sign: str
    """A regular expression that any such log matches. It spares other files the splitting."""
    split: Callable[[str], list[Entry]]
    """Returns the dumps in a text, and none if the text is no log after all."""
    has_banners: bool = False
    """Banners name the passes, so these dumps win over any other graphs in the same text."""


class DotDialect(Struct, frozen=True):
    """Recognises and reads the DOT that one framework's dumper writes."""

    detect: Callable[["parser.Graph"], bool]
    read: Callable[["parser.Graph"], Model]


class Format(Struct, frozen=True, kw_only=True):
    """One form in which graphs arrive. It is cheap to import: its heavy parts are `Late`."""

    name: str
    """Its name in `Model.format` and, if it has a `reader`, in `--input-format`."""
    revised: int = 2
    """The version of opscope's JSON since which the reader has kept all that it keeps today."""
    traits: Callable[[Model], TraitsLookup] | None = None
    """Gives the traits of a model's ops, for saved files that are older than that."""
    meanings: Late | None = None
    """Names its `Table` of what ops mean. Without one, they mean what they usually do."""
    distribution: Late | None = None
    """Names its `Distribution`, which reads shardings and collectives."""
    donations: Late | None = None
    """Yields each input that a model may overwrite, with the result that gets its memory."""
    respelling: Late | None = None
    """Yields its ops with one spelling for what a file may write in several ways."""
    stored_types: Literal["claims", "facts", "required"] = "facts"
    """What a file's types are worth. Claims may be stale, as the framework works them out anew.

    Where they are required, one that a file lacks stays unknown, so that a diff can say so.
    """
    upgrade: Derivation | None = None
    """Yields the ops and values of such a file as today's reader spells them."""

    reader: FileReader | None = None
    main_file: str = ""
    """For a model that is a folder, the glob pattern of the file in it that holds the graph."""
    sidecars: Mapping[str, str] = {}
    """The endings of the files that go with a model, and what to tell someone who opens one."""
    without_weights: str = ""
    """Why its files lack the contents of weights. It is empty if they hold them."""
    details_of_one_form: tuple[str, ...] = ()
    """The details that a model may lack only because of how it is `STORED_AS`."""

    ordered_effects: frozenset[Effect] = frozenset({"communication"})
    """The effects that take place in the order in which a graph lists its ops."""

    printout: Printout | None = None
    log: Log | None = None
    structured_log: Log | None = None
    """A log for programs to read, whose prefixes and indents are a part of it."""
    dot_dialect: DotDialect | None = None

    live_classes: Mapping[tuple[str, str], Converter] = {}
    """The converters for a framework's objects, by the names of their package and class."""
    live_lookalike: tuple[Callable[[object], bool], Converter] | None = None
    """A test and a converter for objects that no class gives away."""
    live_program: tuple[Callable[[object, ReadOptions], bool], Converter] | None = None
    """The same for what is a graph only to someone who asks for one, such as a function."""

    dump_folder: Callable[[list[Path]], Iterable[GraphFiles]] | None = None
    """Picks a compiler's dumps from the files of one folder, by their names."""
    dump_subfolder: str = ""
    """The name of a folder whose dumps belong with those of its parent."""
    lossy_endings: tuple[str, ...] = ()
    """The endings of dumps that give way to a dump of the same name in another format."""


def for_any_model(lookup: Callable[[str, str], OpTraits | None]) -> Callable[[Model], TraitsLookup]:
    """Return `Format.traits` for a format whose ops mean the same in every model."""
    return lambda _: lookup


def no_weights_in(files: str) -> str:
    """Return `Format.without_weights` for files that have at most the shapes of weights."""
    return f"there are no weights in {files}"
