"""The type that the functions of this package take, which :mod:`napari_saliency.io` makes."""

from napari_saliency.io.stack import Stack

__all__ = ["Stack"]
