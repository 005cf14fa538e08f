"""Models by name or file."""

import os
from functools import cache
from pathlib import Path

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.models.base import Model
from napari_saliency.models.baselines import Center, IttiKoch, Torralba
from napari_saliency.models.features.extractor import WEIGHTS
from napari_saliency.models.model_file import ModelFile, read_model_file
from napari_saliency.models.svm import SvmModel

MODEL_NAMES = ("fast", "deep", "buzatu", "cliques", "itti", "torralba", "center")

ModelLike = str | PathLike | Model
"""A model's name, the path of its file, or the model itself."""

_BASELINES = {"itti": IttiKoch, "torralba": Torralba, "center": Center}


def load_model(name_or_path: ModelLike = "fast", *, center_prior: bool = True) -> Model:
    """Return a built-in model, or one read from a file.

    Parameters
    ----------
    name_or_path
        One of ``fast``, ``deep``, ``buzatu``, ``cliques``, ``itti``, ``torralba`` and
        ``center``, or a file that a model's ``save`` wrote. Reading one never runs code.
    center_prior
        Whether to keep the bias towards the centre, in models that have it.

    Examples
    --------
    >>> load_model("buzatu")
    <SvmModel 'buzatu': 39 buzatu features>
    """
    if not center_prior:
        return load_model(name_or_path).without_center_prior()
    if isinstance(name_or_path, Model):
        return name_or_path
    if isinstance(name_or_path, str) and name_or_path in MODEL_NAMES:
        return _built_in(name_or_path)
    if not isinstance(name_or_path, str | os.PathLike) or not Path(name_or_path).is_file():
        raise SaliencyError(
            f"{str(name_or_path)!r} is neither a model file nor one of {', '.join(MODEL_NAMES)}."
        )
    file = read_model_file(name_or_path)
    if isinstance(file, ModelFile):
        return SvmModel(file)
    return load_model(file.built_in, center_prior=file.center_prior)


@cache
def _built_in(name: str) -> Model:
    if name == "cliques":
        from napari_saliency.models.cliques import CliqueModel

        return CliqueModel()
    if name in _BASELINES:
        return _BASELINES[name]()
    return load_model(WEIGHTS / f"{name}.json")
