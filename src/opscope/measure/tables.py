"""Tables of a name and a number, as scripts write them and spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from opscope.measure import headings
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import quoted, some

_DELIMITERS = "\t;,|"
_NUMBER = re.compile(
    r"(?P<digits>[-+]?(?:\d(?:[\d.,]|[ '\u2019\xa0\u202f](?=\d{3}))*|[.,]\d+)(?:[eE][-+]?\d+)?)"
    r"\s*(?P<unit>%|[nuµμm]?s)?"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_NAME_HEADINGS = (r"(op|node|layer|hlo op)?[ _]?name", r"op|node|layer|module|scope")
_NAME_HEADING = re.compile("|".join(_NAME_HEADINGS), re.IGNORECASE)
_NO_NUMBER = re.compile(r"(?i)[-+]?(nan|inf|infinity|∞)|n/a|null|none|#[a-z/0]+[!?]?")
_MOST_TITLES = 10
_NO_ROWS = "no row has a name and a number; write rows such as node_add,12.5"
_UNIT_HEADING = re.compile(r"(?i)((time|metric)[ _]?)?units?")
_MODULE_HEADING = re.compile(r"(?i)(module|scope)([ _]?(name|path))?")
_INDEX_HEADING = re.compile(r"(?i)|#|id|index|rank|no\.?|unnamed: 0")
_TOTAL = re.compile(r"(?i)(grand )?total:?")


class Line(NamedTuple):
    number: int
    cells: list[str]


class Entry(NamedTuple):
    name: str
    number: float
    unit: str
    line: int


class Table(NamedTuple):
    heading: str
    """What the header calls the numbers."""
    entries: list[Entry]
    titles: list[str]
    """The lines above the header, and the comments."""
    names_modules: bool


def split(text: str, delimiter: str) -> list[Line]:
    """Return the lines that have any cell, without the empty cells at their ends."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    lines = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            lines += [Line(reader.line_num, cells)] if cells else []
    except csv.Error as error:
        raise OpscopeError(f"line {reader.line_num}: not CSV ({error})") from None
    return lines


def read_table(text: str) -> Table:
    """Return the names and numbers in a CSV. Titles above it and a total below are left out."""
    lines, delimiter = max(
        ((split(text, delimiter), delimiter) for delimiter in _DELIMITERS),
        key=lambda reading: sum(map(_is_data, reading[0])),
    )
    widths = Counter(len(line.cells) for line in lines if _is_data(line))
    if not widths:
        raise OpscopeError(_NO_ROWS)
    width = widths.most_common(1)[0][0]
    header, start = _header(lines, width)
    rows = [line for line in lines[start:] if line.cells != header and line.cells[0][:1] != "#"]
    if not rows:
        raise OpscopeError(_NO_ROWS)
    names, numbers = _columns(header, rows, len(header) or width)
    for line in rows:
        if len(line.cells) > (len(header) or width):
            raise OpscopeError(f"line {line.number} has more cells than the others; quote its name")
    if _TOTAL.fullmatch(next(filter(None, rows[-1].cells))):
        rows.pop()
    if empty := [
        it for it in rows if len(it.cells) <= max(names, numbers) or not it.cells[numbers]
    ]:
        more = f" and {len(empty) - 1:,} more" if len(empty) > 1 else ""
        warn(f"line {empty[0].number}{more} of the CSV left out, for lack of a name or a number")
        skipped = {line.number for line in empty}
        rows = [line for line in rows if line.number not in skipped]
    # Semicolons come from places where a point may group thousands.
    unsure = ",." if delimiter == ";" else ","
    parsed = numbers_in([(line.number, line.cells[numbers]) for line in rows], unsure)
    units = [at for at, heading in enumerate(header) if _UNIT_HEADING.fullmatch(heading)]
    units += [at for at in range(len(header) or width) if at != names and _holds_units(rows, at)]
    entries = []
    for line, (number, unit) in zip(rows, parsed, strict=True):
        beside = "".join(line.cells[at] for at in units[:1] if at < len(line.cells))
        entries.append(Entry(line.cells[names], number, unit or beside, line.number))
    titles = [
        " ".join(filter(None, line.cells))
        for at, line in enumerate(lines)
        if line.cells != header and (at < start or line.cells[0][:1] == "#")
    ]
    names_modules = bool(header and _MODULE_HEADING.fullmatch(header[names]))
    return Table(header[numbers] if header else "", entries, titles, names_modules)


def _holds_units(rows: list[Line], column: int) -> bool:
    cells = {cell.lower() for line in rows for cell in line.cells[column : column + 1] if cell}
    return bool(cells) and cells <= headings.MICROSECONDS.keys()


def _header(lines: list[Line], width: int) -> tuple[list[str], int]:
    """Return the headings, if there are any, and the index of the first line of data."""
    wide = [at for at, line in enumerate(lines) if len(line.cells) >= width]
    first = next(at for at in wide if _is_data(lines[at]))
    worded = [at for at in wide if at < first or (at < _MOST_TITLES and not _is_data(lines[at]))]
    named = (at for at in worded if any(map(_NAME_HEADING.fullmatch, lines[at].cells)))
    at = next(named, None)
    if at is None and (above := [at for at in worded if at < first]):
        at = above[-1]
        if re.search(r"\d[.,]\d", lines[at].cells[-1]):  # a row whose number is spoilt
            return [], at
    return ([], first) if at is None else (lines[at].cells, at + 1)


def numbers_in(cells: list[tuple[int, str]], unsure: str = ",") -> list[tuple[float, str]]:
    """Return the number and unit in each cell of a column, which are given with their lines.

    Args:
        unsure: The marks that are an error before three digits, unless another cell settles them.
    """
    found = []
    for line, cell in cells:
        if not (number := _NUMBER.fullmatch(_plain(cell))):
            raise OpscopeError(f"line {line}: {quoted(cell)} is not a number")
        found.append((line, re.sub(r"[^\d.,eE+-]", "", number["digits"]), number["unit"] or ""))
    marks = {_decimal_mark(digits) for _, digits, _ in found} - {""}
    mark = "," if marks == {","} else "."
    numbers = []
    for line, digits, unit in found:
        own = _decimal_mark(digits)
        if own not in ("", mark) or (not marks and any(it in digits for it in unsure)):
            sign = "comma" if "," in digits else "point"
            raise OpscopeError(
                f"line {line}: the {sign} in {quoted(digits)} may mark decimals or thousands; "
                "write the numbers like 1234.5"
            )
        plain = digits.replace("." if mark == "," else ",", "").replace(",", ".")
        if plain.count(".") > 1 or not math.isfinite(float(plain)):
            raise OpscopeError(f"line {line}: {quoted(digits)} is not a number")
        numbers.append((float(plain), unit))
    return numbers


def _decimal_mark(digits: str) -> str:
    """Return the decimal mark that a number proves its column to have, if any."""
    marks = re.findall("[.,]", digits)
    if not marks or _GROUPED.fullmatch(digits):
        return ""
    is_grouping = len(marks) > 1 and len(set(marks)) == 1
    return {".": ",", ",": "."}[marks[0]] if is_grouping else str(marks[-1])


def _is_data(line: Line) -> bool:
    return len(line.cells) > 1 and any(map(_is_number, line.cells))


def _is_number(cell: str) -> bool:
    """Return whether the cell is a number, or stands where one could not be computed."""
    return bool(_NUMBER.fullmatch(_plain(cell)) or _NO_NUMBER.fullmatch(cell))


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")


def _columns(header: list[str], rows: list[Line], width: int) -> tuple[int, int]:
    """Return the column of the names and that of the numbers."""
    cells = [[c for line in rows for c in line.cells[at : at + 1] if c] for at in range(width)]
    filled = [at for at in range(width) if cells[at]]
    numeric = [at for at in filled if 2 * sum(map(_is_number, cells[at])) >= len(cells[at])]
    headed = (
        at
        for pattern in _NAME_HEADINGS
        for at in filled
        if header and re.fullmatch(pattern, header[at], re.IGNORECASE)
    )
    names = next(headed, next((at for at in filled if at not in numeric), filled[0]))
    if header and names in numeric and _is_a_measure(header[names]):
        raise OpscopeError("no column holds names; write rows such as node_add,12.5")
    numeric = [at for at in numeric if at != names]
    if header and len(numeric) > 1:
        numeric = [at for at in numeric if not _INDEX_HEADING.fullmatch(header[at])]
        numeric = [at for at in numeric if headings.is_duration(header[at])] or numeric
    if len(numeric) != 1:
        which = f" ({some([header[at] for at in numeric], 6)})" if header and numeric else ""
        raise OpscopeError(
            f"{len(numeric)} columns hold numbers{which}; keep one, beside the names of the ops"
        )
    return names, numeric[0]


def _is_a_measure(heading: str) -> bool:
    is_known = headings.is_duration(heading) or headings.is_no_duration(heading)
    return is_known and not re.search(r"(?i)(^|[ _])(id|index)$", heading)
