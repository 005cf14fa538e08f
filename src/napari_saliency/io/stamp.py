"""The record of what made a map, by which our maps are told from all other files.

It is a PNG's last text chunk, a TIFF's description, a JPEG's comment or a zarr attribute. A
``.npy`` file has no place for it, so there it is a hidden file beside the map.
"""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

Stamp = dict[str, Any]

KEY = "napari-saliency"
_TIFF_SUFFIXES = (".tif", ".tiff")
_TAIL_BYTES = 8192
_PATTERN = re.compile(re.escape(KEY).encode() + rb"\0(\{[ -~]*\})\n.{0,16}\Z", re.DOTALL)


def read_stamp(path: Path) -> Stamp | None:
    """Return the stamp of a map that we wrote, whole or not, or None for any other path."""
    try:
        if path.is_dir():
            return dict(json.loads((path / "zarr.json").read_bytes())["attributes"][KEY])
        if not path.is_file():
            return None
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
            if found := _PATTERN.search(file.read()):
                return json.loads(found[1])
        if path.suffix.lower() == ".npy":
            stamp = json.loads(sidecar(path).read_bytes())
            return stamp if stamp["start"] == start_digest(path) else None
        if path.suffix.lower() in _TIFF_SUFFIXES:
            from tifffile import TiffFile

            with TiffFile(path) as tiff:
                return dict(json.loads(tiff.pages.first.description)[KEY])
        if path.suffix.lower() == ".jpg":
            from PIL import Image

            with Image.open(path) as picture:
                return dict(json.loads(picture.info["comment"])[KEY])
    except Exception:  # Whatever cannot be read is not ours; its reader will say why.
        return None
    return None


def is_whole(path: Path, stamp: Stamp) -> bool:
    """Say whether a map still has all that was written: it was not cut, and lost no chunk."""
    if path.suffix.lower() not in _TIFF_SUFFIXES:
        return stamp.get("bytes", 0) <= stored_bytes(path)
    from tifffile import TiffFile

    # Its stamp comes before its pixels, so it could not count their bytes.
    with suppress(Exception), TiffFile(path) as tiff:
        last: Any = tiff.pages[stamp["pages"] - 1]
        return last.dataoffsets[-1] + last.databytecounts[-1] <= stored_bytes(path)
    return False


def stored_bytes(path: Path) -> int:
    """Return the size of a file, or of the levels of an OME-Zarr map."""
    files = path.glob("[0-9]*/**/*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())


def text_chunk(stamp: Stamp) -> bytes:
    """Return the content of a PNG's text chunk."""
    return f"{KEY}\0{json.dumps(stamp)}\n".encode()


def sidecar(path: Path) -> Path:
    """Return where the stamp of a ``.npy`` file is."""
    return path.with_name(f".{path.name}.json")


def start_digest(path: Path) -> str:
    """Return a digest of a file's first bytes, which ties a sidecar to its own file."""
    with path.open("rb") as file:
        return hashlib.sha256(file.read(_TAIL_BYTES)).hexdigest()[:32]
