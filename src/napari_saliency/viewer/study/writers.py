"""Saving layers into a folder when some are Vectors, for which napari has no writer."""

import re
from typing import Any

import numpy as np

from napari_saliency.core.names import distinct

_NOT_IN_A_FILE_NAME = re.compile(r'[<>:"/\\|?*.\s]+')


def write_folder(path: str, layers: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    """Write each layer as napari does, and Vectors as the CSV of a Shapes layer of lines."""
    from napari_builtins.io import write_layer_data_with_plugins

    names = distinct(_NOT_IN_A_FILE_NAME.sub(" ", options["name"]) for _, options, _ in layers)
    writable = []
    for name, (data, options, kind) in zip(names, layers, strict=True):
        if kind != "vectors":
            writable.append((data, options | {"name": name}, kind))
        elif len(data):
            lines = {"name": name, "shape_type": ["line"] * len(data)}
            writable.append((list(np.cumsum(data, axis=1)), lines, "shapes"))
    return write_layer_data_with_plugins(path, writable)
