"""Matching the image names in a table to files or layers."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from napari_saliency.core.errors import SaliencyError
from napari_saliency.vision.files import IMAGE_SUFFIXES


def match_names(wanted: Iterable[str], known: Sequence[str]) -> dict[str, int]:
    r"""Return the position in ``known`` of each ``wanted`` name that is there.

    A folder, an image extension and letter case are ignored, unless they decide
    between two known names. A name that still fits several is refused.

    Examples
    --------
    >>> match_names([r"C:\stimuli\CAT.bmp", "dog", "owl"], ["dog.png", "cat.jpg"])
    {'C:\\stimuli\\CAT.bmp': 1, 'dog': 0}
    """
    index: dict[tuple[int, str], list[int]] = defaultdict(list)
    for position, name in enumerate(known):
        for key in enumerate(_spellings(name)):
            index[key].append(position)
    matches = {}
    claimed: dict[int, str] = {}
    for name in wanted:
        found = next((index[key] for key in enumerate(_spellings(name)) if key in index), [])
        if len(found) > 1:
            raise SaliencyError(
                f"The image name {name!r} fits {listing(known[i] for i in found)}. "
                "Give it in full, or rename one of them."
            )
        if found:
            matches[name] = found[0]
            if _split(name)[0]:
                _check_same_folder(name, claimed.setdefault(found[0], name), known[found[0]])
    return matches


def listing(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names, for a message."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(number: int, noun: str) -> str:
    """Return ``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _split(name: str) -> tuple[list[str], str]:
    # macOS stores accents decomposed, and trackers write Windows paths.
    *folders, base = unicodedata.normalize("NFC", name).strip().replace("\\", "/").split("/")
    return [folder.casefold() for folder in folders if folder not in ("", ".", "..")], base


def _spellings(name: str) -> tuple[str, ...]:
    """Return ever looser forms of a name."""
    base = _split(name)[1]
    stem, dot, suffix = base.rpartition(".")
    if dot + suffix.lower() not in IMAGE_SUFFIXES:
        stem = base
    return base, base.casefold(), stem, stem.casefold()


def _check_same_folder(name: str, other: str, target: str) -> None:
    """Refuse ``faces/1.jpg`` and ``houses/1.jpg`` as names of one image."""
    if _split(name)[0][-1] != _split(other)[0][-1]:
        raise SaliencyError(
            f"{other!r} and {name!r} are in different folders, but both fit the image {target!r}."
        )
