"""The record, inside every written map, of what made it.

Being part of the output, it is there exactly when the whole output is. In a file it comes
last, so a file that was cut short has none.
"""

import json
import re
from pathlib import Path
from typing import Any

Stamp = dict[str, Any]

KEY = "napari-saliency"
_TAIL_BYTES = 8192
_PATTERN = re.compile(re.escape(KEY).encode() + rb"\0(\{[ -~]*\})\n.{0,16}\Z", re.DOTALL)


def stamp_bytes(stamp: Stamp) -> bytes:
    """Return the bytes that end a TIFF or NumPy file, and fill a PNG's last text chunk."""
    return f"{KEY}\0{json.dumps(stamp)}\n".encode()


def read_stamp(path: Path) -> Stamp | None:
    """Return the stamp of a map that we wrote, or None for any other path."""
    try:
        if path.is_dir():
            return dict(json.loads((path / "zarr.json").read_bytes())["attributes"][KEY])
        if not path.is_file():
            return None
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
            found = _PATTERN.search(file.read())
        return json.loads(found[1]) if found else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
