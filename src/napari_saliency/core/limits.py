"""Sizes past which input is refused before it is read."""

from napari_saliency.core.errors import SaliencyError

MAX_PIXELS = 500_000_000
"""Pixels of one image held in memory. Lazy arrays are read in blocks and may be larger."""

MAX_STORED_PIXELS = 2**38
"""Pixels in all the frames of a file or store that is read in blocks: about 500,000 squared."""

MAX_VIEWS = 400
"""Views, each 29 degrees square, in an image whose features are all held at once."""

MAX_SCREENFULS = 200
"""Of a page that is scrolled."""

MAX_TABLE_BYTES = 2 * 2**30
MAX_MODEL_BYTES = 16 * 2**20


def check_limit(what: str, amount: int, limit: int, unit: str, advice: str = "") -> None:
    """Raise a :class:`SaliencyError` if ``amount`` is over ``limit``."""
    if amount > limit:
        raise SaliencyError(
            f"{what} has {amount:,} {unit}; the limit is {limit:,}. {advice}".strip()
        )
