"""From a file to the columns that matter, wherever its header is and however it is separated."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import decode_text
from napari_saliency.core.limits import MAX_TABLE_BYTES, check_limit
from napari_saliency.core.names import listing
from napari_saliency.core.progress import Progress, interruptibly
from napari_saliency.gaze.eyelink import asc_to_table, is_asc
from napari_saliency.gaze.headings import Header, find_named, recognise
from napari_saliency.gaze.vendors import EYELINK_ASC, FORMATS, NUMBERS, Format

HEAD_BYTES = 2**16
"""A header must start this near the top."""

_DELIMITERS = "\t;,| "
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MISSING = ["", " ", ".", "-", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A"]
_OPEN_QUOTE = re.compile(rb'"(?<![^\t\n]")(?:[^"\t]|"")*+\t')
_CHUNK_ROWS = 100_000


@dataclass(frozen=True)
class Sheet:
    """A table as UTF-8 text, with its header found."""

    header: Header
    title: str
    """The lines above the header."""
    text: bytes
    delimiter: str

    def read(self, progress: Progress, decimal: str | None = None) -> pd.DataFrame:
        """Return a column for each role, indexed by line, and ``overflow``: a cell too many.

        Cells are text. Given a ``decimal`` mark, numbers are parsed instead, which is
        several times as fast, and a ValueError is raised if one is not plain.
        """
        above = self.title.count("\n") + 1
        width = len(self.header.cells)
        roles = self.header.positions | {"overflow": width}
        numbers = {at for role, at in roles.items() if decimal and role in NUMBERS}
        numbers -= {at for role, at in roles.items() if role not in NUMBERS}
        start = 0
        for _ in range(above):
            start = self.text.find(b"\n", start) + 1 or len(self.text)
        body = memoryview(self.text)[start:]
        numbered = self.delimiter.join(map(str, range(width + 1))).encode()
        stream = io.BytesIO(b"\n".join([numbered, body]))
        # Data Viewer leaves the quotation marks of a text bare; they would swallow rows.
        bare_quotes = self.delimiter == "\t" and _OPEN_QUOTE.search(body)
        chunks = []
        with pd.read_csv(
            stream,
            sep=r"\s+" if self.delimiter == " " else self.delimiter,
            usecols=sorted(set(roles.values())),
            dtype={str(at): float if at in numbers else object for at in roles.values()},
            na_values={str(at): _MISSING if at in numbers else [""] for at in roles.values()},
            keep_default_na=False,
            decimal=decimal or ".",
            quoting=csv.QUOTE_NONE if bare_quotes else csv.QUOTE_MINIMAL,
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=self.delimiter != "\t",
            chunksize=_CHUNK_ROWS,
        ) as reader:
            for chunk in reader:
                progress(min(stream.tell(), len(body)), len(body), "Reading fixations")
                chunks.append(chunk)
        cells = pd.concat(chunks, ignore_index=True)
        cells.index += above + 1
        return pd.DataFrame({role: cells[str(at)] for role, at in roles.items()})


class NoHeaderError(SaliencyError):
    """No row is a known header; ``cells`` are those of the likeliest."""

    def __init__(self, message: str, cells: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.cells = cells


def open_sheet(
    path: Path,
    named: Mapping[str, str],
    sheet: str | None,
    formats: Sequence[Format],
    progress: Progress,
) -> Sheet:
    """Find the one table of these ``formats`` in a text file or a workbook."""
    texts = interruptibly(lambda: _read_texts(path), progress, f"Opening {path.name}")
    if sheet is not None:
        if sheet not in texts:
            raise SaliencyError(f"There is no sheet {sheet!r}.")
        texts = {sheet: texts[sheet]}
    if is_asc(texts.get("", b"")[:HEAD_BYTES]):
        texts, formats = {"": asc_to_table(texts[""], progress)}, [EYELINK_ASC]
    found = {name: _find_sheet(text, named, formats) for name, text in texts.items()}
    sheets = {name: table for name, table in found.items() if table}
    if len(sheets) > 1:
        raise SaliencyError(
            f"The sheets {listing(sheets)} all hold such a table. Name the sheet, or save it alone."
        )
    if sheets:
        return sheets.popitem()[1]
    cells = max(map(_likely_header, texts.values()), key=len, default=[])
    if not cells:
        raise SaliencyError("The file is empty.")
    absent = [heading for heading in named.values() if not find_named(cells, heading)]
    problem = f"There is no column {listing(absent)}" if absent else "No columns x and y are known"
    raise NoHeaderError(f"{problem}. Name the columns, from {listing(cells, 40)}.", cells)


def peek(path: Path) -> Header | None:
    """Return the header of a file of fixations, reading little of it, or else None."""
    for text in _read_texts(path, HEAD_BYTES).values():
        if is_asc(text):
            return Header(EYELINK_ASC, [], {}, [])
        if sheet := _find_sheet(text, {}, FORMATS):
            return sheet.header
    return None


def _read_texts(path: Path, most: int = -1) -> dict[str, bytes]:
    """Return each sheet as UTF-8 with plain line ends; a text file has one, named ''."""
    check_limit("The table", path.stat().st_size, MAX_TABLE_BYTES, "bytes", "Split it.")
    with path.open("rb") as file:
        if not (signature := file.read(4)):
            return {}
        if signature in _WORKBOOKS:
            return _read_workbook(path, None if most < 0 else 200)
        file.seek(0)
        text = decode_text(file.read(most))
    if text.count("\0", 0, 1000) > 10:
        raise SaliencyError("This is neither text nor a workbook. Export a table from it.")
    return {"": text.encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\0", b"")}


def _read_workbook(path: Path, rows: int | None) -> dict[str, bytes]:
    from python_calamine import CalamineError

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            check_limit("The unpacked workbook", size, MAX_TABLE_BYTES, "bytes", "Split it.")
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, nrows=rows, engine="calamine"
        )
    except (CalamineError, zipfile.BadZipFile) as error:
        raise SaliencyError(f"The workbook is damaged: {error}") from error
    return {
        str(name): cells.to_csv(header=False, index=False, lineterminator="\n").encode()
        for name, cells in sheets.items()
    }


def _find_sheet(text: bytes, named: Mapping[str, str], formats: Sequence[Format]) -> Sheet | None:
    for title, delimiter, cells in _rows_of_words(text):
        if header := recognise(cells, named, formats):
            return Sheet(header, title, text, delimiter)
    return None


def _likely_header(text: bytes) -> list[str]:
    """Return the first of the widest rows, for a message."""
    rows = [(delimiter, cells) for _, delimiter, cells in _rows_of_words(text)]
    rows = [row for row in rows if row[0] != " " and len(row[1]) > 1] or rows
    filled = ([cell.strip() for cell in cells if cell.strip()] for _, cells in rows)
    return max(filled, key=len, default=[])


def _rows_of_words(text: bytes) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each way to split each of the first lines, with the text above that line."""
    lines = text[: 2 * HEAD_BYTES].decode(errors="ignore").split("\n")[:200]
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            # Spaces separate only where nothing else does, and not in a title.
            if delimiter == " " and re.search(r"[\t;,|:]", line):
                continue
            if delimiter in line or (delimiter == " " and line):
                stripped = line.strip() if delimiter == " " else line
                cells = next(csv.reader([stripped], delimiter=delimiter, skipinitialspace=True), [])
                yield "".join(f"{above}\n" for above in lines[:number]), delimiter, cells
