"""The scores of several models on a set of images: means, intervals, tables and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike, atomic_write
from napari_saliency.core.types import Array
from napari_saliency.io.write_table import write_csv
from napari_saliency.study.metrics import METRICS, PAPER_AUC
from napari_saliency.study.roc import FALSE_POSITIVE_RATES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OBSERVERS = "observers"
"""The row that holds the agreement between observers."""

_RESAMPLES = 2000
_ROC_TITLES = {
    "AUC": "Fixations against all pixels",
    "sAUC": "Fixations against other images' fixations",
    PAPER_AUC: "Top 10% of the human map against the bottom 70%",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What :func:`~napari_saliency.study.evaluation.evaluate` found.

    Attributes
    ----------
    per_image
        A row for each image and model: ``image``, ``model``, ``fixations`` and the
        metrics, NaN where the image's data do not define one.
    curves
        For each of "AUC", "sAUC" and "AUC 10/70" that is defined, the mean ROC curves:
        true positive rates, a column for each model, indexed by false positive rate.
    notes
        What was left out or assumed in loading the data.
    seed
        For the bootstrap.
    """

    per_image: pd.DataFrame
    curves: dict[str, pd.DataFrame]
    notes: Sequence[str] = ()
    seed: int = 0

    def __repr__(self) -> str:
        return self.table().to_string()

    @cached_property
    def means(self) -> pd.DataFrame:
        """Model by metric: the mean over the images that define the metric."""
        return self.per_image.groupby("model", sort=False)[list(METRICS)].mean()

    @cached_property
    def intervals(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and the upper ends of the 95% bootstrap intervals of :attr:`means`."""
        ends = np.array([_bootstrap(self._of(model), self.seed) for model in self.means.index])
        low, high = (pd.DataFrame(ends[:, end], self.means.index, METRICS) for end in (0, 1))
        return low, high

    def table(self) -> pd.DataFrame:
        """Return text such as ``0.812 [0.801, 0.823]`` by model and defined metric."""
        cells = np.vectorize(_cell, otypes=[object])(self.means, *self.intervals)
        defined = self.means.notna()
        return pd.DataFrame(cells, defined.index, METRICS).loc[defined.any(axis=1), defined.any()]

    def difference(self, model: str, reference: str) -> pd.DataFrame:
        """Return the ``mean``, ``low`` and ``high`` (95%) of one model's gain, image by image.

        Notes
        -----
        Images differ far more than models do, so two intervals in :meth:`table` often
        overlap where this paired one shows a clear difference.
        """
        gain = self._of(model) - self._of(reference)
        low, high = _bootstrap(gain, self.seed)
        return pd.DataFrame({"mean": gain.mean(), "low": low, "high": high})

    def plot_roc(self, metric: str | None = None, *, axes: "Axes | None" = None) -> "Figure":
        """Draw the mean ROC curves.

        Parameters
        ----------
        metric
            "AUC", "sAUC" or "AUC 10/70". By default a panel for each that is defined.
        axes
            Where to draw one kind, by default the first that is defined.
        """
        from matplotlib.figure import Figure

        if metric is not None and metric not in self.curves:
            raise SaliencyError(f"There is no ROC for {metric}, only for {', '.join(self.curves)}.")
        kinds = [metric] if metric else list(self.curves)
        if axes is None:
            figure = Figure((4.4 * len(kinds), 4.6), layout="constrained")
            panels = list(figure.subplots(1, len(kinds), squeeze=False)[0])
        else:
            panels = [axes]
        for kind, panel in zip(kinds, panels, strict=False):
            self._draw(kind, panel)
        return panels[0].figure

    def save_roc(self, path: PathLike, metric: str | None = None) -> None:
        """Write :meth:`plot_roc` in the format that the file's suffix names."""
        figure = self.plot_roc(metric)
        with atomic_write(path) as file:
            try:
                figure.savefig(file, format=Path(path).suffix[1:], dpi=110)
            except ValueError as error:
                raise SaliencyError(f"Cannot write {path}: {error}") from error

    def save(self, folder: PathLike) -> None:
        """Write ``scores.csv`` (means and intervals), ``scores-per-image.csv`` and ``roc.png``."""
        parts = zip(("mean", "low", "high"), (self.means, *self.intervals), strict=True)
        tidy = pd.DataFrame({name: part.stack(future_stack=True) for name, part in parts})
        write_csv(tidy.rename_axis(["model", "metric"]).reset_index(), Path(folder, "scores.csv"))
        write_csv(self.per_image, Path(folder, "scores-per-image.csv"))
        self.save_roc(Path(folder, "roc.png"))

    def _of(self, model: str) -> pd.DataFrame:
        if model not in self.means.index:
            raise SaliencyError(f"{model} was not scored, only {', '.join(self.means.index)}.")
        return self.per_image[self.per_image["model"] == model].set_index("image")[list(METRICS)]

    def _draw(self, metric: str, axes: "Axes") -> None:
        lines, labels = [], []
        for model, rates in self.curves[metric].items():
            colour = f"C{self.means.index.get_loc(model)}"
            style = "--" if model == OBSERVERS else "-"
            lines += axes.plot(FALSE_POSITIVE_RATES, rates, style, color=colour)
            labels.append(f"{model} ({self.means.loc[model, metric]:.3f})")
        axes.plot([0, 1], [0, 1], ":", color="grey", linewidth=1)
        axes.set(xlim=(0, 1), ylim=(0, 1.005), aspect="equal")
        axes.set(xlabel="False positive rate", ylabel="True positive rate")
        axes.set_title(_ROC_TITLES[metric], fontsize="medium")
        legend = axes.legend(lines, labels, title=metric, loc="lower right", fontsize="small")
        for text in legend.get_texts():
            text.set_parse_math(False)


def _bootstrap(scores: pd.DataFrame, seed: int) -> Array:
    """Return the 95% percentile interval of each column's mean, as a ``(2, columns)`` array."""
    ends = np.full((2, scores.shape[1]), np.nan)
    for column, name in enumerate(scores):
        values = scores[name].dropna().to_numpy()
        if len(values) > 1:
            rng = np.random.default_rng(seed)
            batches = [
                rng.choice(values, (100, len(values))).mean(1) for _ in range(_RESAMPLES // 100)
            ]
            ends[:, column] = np.percentile(batches, [2.5, 97.5])
    return ends


def _cell(mean: float, low: float, high: float) -> str:
    if np.isnan(mean):
        return ""
    return f"{mean:z.3f}" if np.isnan(low) else f"{mean:z.3f} [{low:z.3f}, {high:z.3f}]"
