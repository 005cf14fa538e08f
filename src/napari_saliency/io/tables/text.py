"""From a text file, a gzipped one or a workbook to UTF-8 text."""

import gzip
import re
import zipfile
import zlib
from pathlib import Path

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.limits import MAX_TABLE_BYTES, check_limit

HEAD_BYTES = 2**17
"""A header must end this near the top."""
HEAD_LINES = 200
"""And within so many lines."""

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_LONE_RETURN = re.compile(rb"\r[^\n]")
_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def decode_text(data: bytes) -> str:
    """Return text that was saved as Unicode or in Windows' Western code page."""
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise SaliencyError("This is neither text nor a workbook. Export a table from it.")
    return data.decode(found["encoding"], errors="replace")


def read_sheets(path: Path, head_only: bool = False) -> dict[str, bytes]:
    """Return each sheet as UTF-8, its lines ending in LF or CRLF. A text file has one, named ''."""
    check_limit("The table", path.stat().st_size, MAX_TABLE_BYTES, "bytes", "Split it.")
    with path.open("rb") as file:
        signature = file.read(4)
        if signature in _WORKBOOKS:
            return _read_workbook(path, HEAD_LINES if head_only else None)
        file.seek(0)
        most = HEAD_BYTES if head_only else -1
        data = _unpack(path, most) if signature.startswith(_GZIP) else file.read(most)
    is_utf8_already = data.isascii() and b"\0" not in data
    text = data if is_utf8_already else decode_text(data).encode().replace(b"\0", b"")
    if _LONE_RETURN.search(text, 0, HEAD_BYTES):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return {"": text}


def first_lines(text: bytes, start: int = 0) -> list[str]:
    """Return the whole lines at the head of a UTF-8 text, from the position ``start`` on."""
    *lines, rest = text[start : start + HEAD_BYTES].decode(errors="ignore").split("\n", HEAD_LINES)
    if len(lines) < HEAD_LINES and start + HEAD_BYTES >= len(text):
        lines.append(rest)
    return [line.removesuffix("\r") for line in lines]


def _unpack(path: Path, most: int) -> bytes:
    blocks, size = [], 0
    try:
        with gzip.open(path) as file:
            while size != most and (block := file.read(HEAD_BYTES)):
                blocks.append(block)
                size += len(block)
                check_limit("The unpacked table", size, MAX_TABLE_BYTES, "bytes", "Split it.")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise SaliencyError(f"The compressed file is damaged: {error}") from error
    return b"".join(blocks)


def _read_workbook(path: Path, rows: int | None) -> dict[str, bytes]:
    import pandas as pd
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
