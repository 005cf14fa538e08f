"""Reading text, and writing files so that a kill or a full disk leaves no half-written one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a hidden file beside ``path`` that replaces it once the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


def decode_text(data: bytes) -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows' code page; '' if it has none."""
    from bs4 import UnicodeDammit

    return (data and UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup) or ""
