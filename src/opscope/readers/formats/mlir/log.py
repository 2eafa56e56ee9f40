"""What `--mlir-print-ir-after-all` and `--mlir-print-ir-before-all` print.

A pass that runs on one function prints only that. Putting it back into its module makes one
series of the log, in which no pass is blamed for what another did.
"""

import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from opscope.readers.input import logs

BANNER = re.compile(
    r"""(?://\ -+//|\*\*\*)\ IR\ Dump\ (?P<when>Before|After)\ (?P<class>.*?)(?P<failed>\ Failed)?
        (?:(?::\ |\ \()(?P<flag>\w[\w.-]*+).*|\ \('.*)?\ (?://-+\ //|\*\*\*).*""",
    re.VERBOSE,
)
_LAST_LINE = re.compile(r"^\}.*(?<!\{)$(?:\n[#!].*)*", re.MULTILINE)
_DEFINITION = re.compile(
    r"""^(?P<indent>\ *)(?:
        (?P<op>[\w.]+)\ (?:\w+\ )*@(?P<symbol>[\w$.-]+|"[^"\n]*")
      | "(?P<generic_op>[\w.]+)"\(\)\ <\{.*?sym_name\ =\ "(?P<generic_symbol>[^"\n]*)"
      | "?(?P<unnamed>(?:builtin\.)?module)\b
    ).*""",
    re.MULTILINE | re.VERBOSE,
)


class Whole(NamedTuple):
    module: str

    function: str
    """The `@name` of the function, if the pass ran on that alone."""

    text: str


class _Section(NamedTuple):
    banner: re.Match[str]
    text: str
    line: int

    @property
    def pass_name(self) -> str:
        """The pass's name, as it is spelled on a command line if the banner says."""
        name: str = self.banner["flag"] or self.banner["class"]
        return f"{name} (failed)" if self.banner["failed"] else name

    @property
    def is_before(self) -> bool:
        return self.banner["when"] == "Before"


def dumps(log: str) -> list[logs.Entry]:
    """Return the dumps under a log's banners, each as a whole module."""
    sections = [
        _Section(banner, printed_op(text), line)
        for banner, text, line in logs.sections(logs.cleaned(log), BANNER)
    ]
    compiles = _compiles(sections)
    found: list[logs.Entry] = []
    for number, own in enumerate(compiles, 1):
        modules = list(whole_modules([section.text for section in own]))
        first_function = next(iter(_functions(own[0].text)), "")
        label = f"{number} @{first_function}" if len(compiles) > 1 else ""
        found += logs.without_echoes(
            logs.Entry(
                f"{name} {whole.function}".strip(),
                f"{section.banner['when']} {section.banner['class']}",
                "mlir",
                whole.text,
                section.line,
                f"{label} {whole.module}".strip(),
            )
            for section, whole, name in zip(own, modules, _names(own, modules), strict=True)
        )
    return found


def _compiles(sections: list[_Section]) -> list[list[_Section]]:
    """Cut a log where its first pass starts on another program, such as Triton's next kernel."""
    compiles = [sections[:1]] if sections else []
    for previous, section in pairwise(sections):
        if section.banner[0] == sections[0].banner[0] and "module" in section.text:
            first, was, now = (_functions(it.text) for it in (sections[0], previous, section))
            is_raised = {*now.values()} == {*first.values()} != {*was.values()}
            if now and was and (is_raised or was.keys().isdisjoint(now)):
                compiles.append([])
        compiles[-1].append(section)
    return compiles


def _functions(dump: str) -> dict[str, str]:
    """Return the op that defines each function, such as `tt.func`, by the function's name."""
    heads = _DEFINITION.finditer(dump)
    return {_symbol(head): _op(head) for head in heads if _op(head).endswith("func")}


def _names(sections: list[_Section], modules: list[Whole]) -> Iterator[str]:
    """Yield the name of the pass whose work each dump shows."""
    are_all_before = all(section.is_before for section in sections)
    # Dumps before one chosen pass show the work of all the passes in between, too.
    if not are_all_before or len({section.pass_name for section in sections}) == 1:
        yield from (f"before {it.pass_name}" if it.is_before else it.pass_name for it in sections)
        return
    latest = on_module = f"before {sections[0].pass_name}"
    on_function: dict[str, str] = {}
    for section, whole in zip(sections, modules, strict=True):
        yield on_function.get(whole.function, on_module) if whole.function else latest
        is_on_a_function = bool(whole.function) or "func' operation" in section.banner[0]
        # The inliner runs the canonicalizer on each function, and inlines between those runs.
        if not (is_on_a_function and (latest, section.pass_name) == ("inline", "canonicalize")):
            latest = section.pass_name
        if whole.function:
            on_function[whole.function] = latest
        else:
            on_module, on_function = latest, {}


def printed_op(text: str) -> str:
    """Return a dump without whatever else the program wrote before its next dump."""
    last = _LAST_LINE.search(text)
    return text[: last.end()] if last else text.rstrip()


def whole_modules(dumps: list[str]) -> Iterator[Whole]:
    heads = [_DEFINITION.search(dump) for dump in dumps]
    symbols = [_symbol(head) if head else "" for head in heads]
    is_module = [head is None or _op(head).endswith("module") for head in heads]

    # Until a module is printed, it is taken to hold each function as that first appears.
    first = is_module.index(True) if any(is_module) else len(dumps)
    early: dict[str, str] = {}
    for symbol, dump in zip(symbols[:first], dumps, strict=False):
        early.setdefault(symbol, _indented(dump, "  "))
    name = symbols[first] if first < len(dumps) else ""
    text = "\n".join(["module {", *early.values(), "}"])

    for dump, symbol, whole in zip(dumps, symbols, is_module, strict=True):
        if whole:
            name, text = symbol, dump
            yield Whole(name, "", text)
        elif spliced := _with_function(text, symbol, dump):
            text = spliced
            yield Whole(name, f"@{symbol}", text)
        else:
            yield Whole(f"@{symbol}", "", dump)


def _with_function(module: str, symbol: str, function: str) -> str | None:
    """Return the module with this function in place of its own, or None if it has none."""
    for mention in re.finditer(rf'(?:@"?|sym_name = "){re.escape(symbol)}(?![\w$.-])', module):
        head = _DEFINITION.match(module, module.rfind("\n", 0, mention.start()) + 1)
        if not head or _symbol(head) != symbol or not _op(head).endswith("func"):
            continue
        end = head.end()
        if head[0].endswith("{"):
            last = re.compile(rf"^{head['indent']}\}}.*", re.MULTILINE).search(module, end)
            end = last.end() if last else len(module)
        new = _indented(function, head["indent"])
        # An unchanged module is the same string, so that a long log takes little memory.
        same = module[head.start() : end] == new
        return module if same else module[: head.start()] + new + module[end:]
    return None


def _indented(dump: str, indent: str) -> str:
    return textwrap.indent(dump.strip("\n"), indent)


def _symbol(head: re.Match[str]) -> str:
    return (head["symbol"] or head["generic_symbol"] or "").strip('"')


def _op(head: re.Match[str]) -> str:
    return head["op"] or head["generic_op"] or head["unnamed"]
