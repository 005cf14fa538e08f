"""Finding a table in a file, wherever its header is and however its cells are separated."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.names import listing
from napari_saliency.io.tables.table import Table, TextTable, split_line
from napari_saliency.io.tables.text import first_lines

Meaning = TypeVar("Meaning")

_DELIMITERS = "\t;,| "


class NoHeaderError(SaliencyError):
    """No row is a header that was looked for. ``table`` has the likeliest, if there is any row."""

    def __init__(self, message: str, table: Table | None = None) -> None:
        super().__init__(message)
        self.table = table

    @property
    def headings(self) -> list[str]:
        """The likeliest headings."""
        return [heading for heading in self.table.headings if heading] if self.table else []


class WhichSheetError(SaliencyError):
    """One of ``sheets`` must be named."""

    def __init__(self, message: str, sheets: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.sheets = tuple(sheets)


class _Line(NamedTuple):
    """One way to split one of a text's first lines."""

    number: int
    delimiter: str
    cells: list[str]


def find_table(
    sheets: Mapping[str, bytes],
    recognise: Callable[[list[str]], Meaning | None],
    sheet: str | None = None,
) -> tuple[Table, Meaning]:
    """Return the one table whose header ``recognise`` knows, and what it says of that header.

    Parameters
    ----------
    sheets
        What :func:`~napari_saliency.io.tables.text.read_sheets` returns.
    recognise
        Given the cells of a row, returns what they mean as headings, or else None.
    sheet
        The only sheet to look in.
    """
    if sheet is not None:
        if sheet not in sheets:
            raise WhichSheetError(f"There is no sheet {sheet!r}.", list(filter(None, sheets)))
        sheets = {sheet: sheets[sheet]}
    found = {}
    for name, text in sheets.items():
        if line := next((line for line in _splits(text) if recognise(line.cells)), None):
            found[name] = _table_below(text, line)
    if len(found) > 1:
        raise WhichSheetError(
            f"The sheets {listing(found)} all hold such a table. Name the sheet, or save it alone.",
            list(found),
        )
    for table in found.values():
        if meaning := recognise(table.headings):
            return table, meaning
    lines = [(line, text) for text in sheets.values() for line in _splits(text)]
    if not lines:
        raise NoHeaderError("The file is empty.")
    line, text = max(lines, key=lambda item: _likelihood(item[0]))
    raise NoHeaderError("No header is known.", _table_below(text, line))


def _splits(text: bytes) -> Iterator[_Line]:
    for number, line in enumerate(first_lines(text)):
        for delimiter in _DELIMITERS:
            # Spaces separate only where nothing else does, and not in a title.
            if delimiter == " " and re.search(r"[\t;,|:]", line):
                continue
            if delimiter in line or (delimiter == " " and line):
                yield _Line(number, delimiter, split_line(line, delimiter))


def _likelihood(line: _Line) -> tuple[bool, int]:
    """Rank lines as headers: many words, and not the words of a sentence."""
    words = sum(any(map(str.isalpha, cell)) for cell in line.cells)
    return line.delimiter != " " and len(line.cells) > 1, words


def _table_below(text: bytes, header: _Line) -> TextTable:
    start = 0
    for _ in range(header.number + 1):
        start = text.find(b"\n", start) + 1 or len(text)
    return TextTable(text, start, header.delimiter, header.cells)
