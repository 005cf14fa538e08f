"""What zarr needs to read part of a compressed TIFF tile."""

from typing import Any

from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import WrapperStore


class WholeTiles(WrapperStore):
    """Answers zarr's requests for a range of a tile's bytes, which tifffile's store refuses."""

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: Any = None
    ) -> Buffer | None:
        """Decode the whole tile, and return the range."""
        tile = await self._store.get(key, prototype)
        if tile is None or byte_range is None:
            return tile
        return tile[byte_range.start : byte_range.end]
