"""Models by name or file."""

import os
from functools import cache
from pathlib import Path

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.models.base import Model
from napari_saliency.models.baselines import Center, IttiKoch, Torralba
from napari_saliency.models.features.extractor import WEIGHTS
from napari_saliency.models.model_file import ModelFile
from napari_saliency.models.svm import SvmModel

MODEL_NAMES = ("fast", "deep", "buzatu", "cliques", "itti", "torralba", "center")

ModelLike = str | PathLike | Model
"""A model's name, the path of its file, or the model itself."""

_BASELINES = {"itti": IttiKoch, "torralba": Torralba, "center": Center}


def load_model(name_or_path: ModelLike = "fast") -> Model:
    """Return a built-in model, or one read from a file.

    Parameters
    ----------
    name_or_path
        One of ``fast``, ``deep``, ``buzatu``, ``cliques``, ``itti``, ``torralba`` and
        ``center``, or a file that a model's ``save`` wrote. Reading one never runs code.

    Examples
    --------
    >>> load_model("buzatu")
    <SvmModel 'buzatu': 39 buzatu features>
    """
    if isinstance(name_or_path, Model):
        return name_or_path
    if isinstance(name_or_path, str) and name_or_path in MODEL_NAMES:
        return _built_in(name_or_path)
    if not isinstance(name_or_path, str | os.PathLike) or not Path(name_or_path).is_file():
        raise SaliencyError(
            f"{str(name_or_path)!r} is neither a model file nor one of {', '.join(MODEL_NAMES)}."
        )
    return SvmModel(ModelFile.read(name_or_path))


@cache
def _built_in(name: str) -> Model:
    if name == "cliques":
        from napari_saliency.models.cliques import CliqueModel  # Loads numba.

        return CliqueModel()
    if name in _BASELINES:
        return _BASELINES[name]()
    return SvmModel(ModelFile.read(WEIGHTS / f"{name}.json"))
