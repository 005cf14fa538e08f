"""Scores by model and group: means over images or observers, intervals and differences."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.names import counted, listing
from napari_saliency.core.types import Array
from napari_saliency.gaze.trials import group_codes
from napari_saliency.study.bootstrap import mean_intervals, unpaired_interval
from napari_saliency.study.groups import Groups
from napari_saliency.study.trials import Trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OBSERVERS = "observers"
"""The row that holds the agreement between observers."""

UNITS = ("images", "observers")
"""What a mean and its interval can be taken over."""

FEW_GROUPS = 8
"""Up to so many groups are conditions: each has its human map, and all pairs are compared."""

_SUMMARY = ["mean", "low", "high", "n"]


def check_unit(over: str) -> None:
    """Refuse anything but one of :data:`UNITS`."""
    if over not in UNITS:
        raise SaliencyError(f"Intervals are over images or observers, not {over!r}.")


@dataclass(frozen=True, eq=False, repr=False)
class GroupedScores:
    """The scores of several models, for all fixations together or by group.

    Tables are indexed by model, and then by the variables of ``by``.

    Attributes
    ----------
    metrics
        The names of the measures.
    over
        ``"images"`` or ``"observers"``: what counts once in a mean, and is resampled for its
        interval. :meth:`taken_over` gives the other.
    seed
        For the bootstrap.
    notes
        What was left out or assumed.
    """

    trials: Trials
    groups: Groups
    at_fixations: Mapping[str, Mapping[str, Array]]
    """By model and metric, a value for each row of the trials, or NaN."""
    metrics: Sequence[str]
    over: str = "images"
    seed: int = 0
    notes: Sequence[str] = ()
    of_maps: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Metrics that belong to a whole image and group, indexed by the codes of :attr:`_images`."""

    def __repr__(self) -> str:
        return self.table().to_string()

    @property
    def models(self) -> list[str]:
        """The labels of what was scored."""
        return list(self.at_fixations)

    @property
    def by(self) -> list[str]:
        """The variables that divide the fixations into groups."""
        return self.groups.by

    @cached_property
    def per_image(self) -> pd.DataFrame:
        """A row for each image, group and model, with its ``fixations`` and its metrics."""
        return self._decoded(self._images, {"image": self.trials.dataset.names})

    @cached_property
    def per_observer(self) -> pd.DataFrame:
        """A row for each observer, group and model: the means over the observer's images."""
        return self._decoded(self._observers, {"subject": self.trials.observers[1]})

    @cached_property
    def per_trial(self) -> pd.DataFrame:
        """A row for each trial, group and model, with its variables: ready for a mixed model."""
        cells = self._cell_means(self.trials.trial_codes)
        examples = np.empty(self.trials.trial_codes.max() + 1, np.intp)
        examples[self.trials.trial_codes] = np.arange(len(self.trials.rows))
        table = self._decoded(cells, dict(self.trials.describe(examples).items()))
        return table.dropna(axis=1, how="all")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each model, group and metric: ``mean``, ``low``, ``high`` (95%) and ``n``."""
        cells = self._units
        sets = cells["model"].to_numpy() * len(self.groups) + cells["group"].to_numpy()
        present, codes = np.unique(sets, return_inverse=True)
        found = self._summarise(cells[list(self.metrics)], codes, len(present))
        return self._indexed(found, *np.divmod(present, len(self.groups)))

    @cached_property
    def means(self) -> pd.DataFrame:
        """A column for each metric: its mean over the images or observers that define it."""
        return self._wide("mean")

    @cached_property
    def intervals(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and the upper ends of the 95% bootstrap intervals of :attr:`means`."""
        return self._wide("low"), self._wide("high")

    @property
    def caption(self) -> str:
        """What the means are of, in a sentence."""
        count = self._units["unit"].nunique()
        groups = f" by {' and '.join(self.by)}" if self.by else ""
        sizes = self._units.groupby("group")["unit"].nunique()
        extent = " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes.min(), sizes.max())))
        each = f" ({extent} in a group)" if sizes.min() < count else ""
        return f"Means{groups} over {counted(count, self.over[:-1])}{each}."

    def taken_over(self, unit: str) -> Self:
        """Return these scores with their means and intervals over another unit.

        Parameters
        ----------
        unit
            ``"images"`` or ``"observers"``.

        Returns
        -------
        GroupedScores
            Of the same kind as these. Nothing is scored again.
        """
        check_unit(unit)
        return replace(self, over=unit)

    def table(self) -> pd.DataFrame:
        """Write out the means with their intervals.

        Returns
        -------
        pandas.DataFrame
            Text such as ``0.812 [0.801, 0.823]``, for those :attr:`means` that are defined.
        """
        cells = np.vectorize(as_text, otypes=[object])(self.means, *self.intervals)
        defined = self.means.notna()
        texts = pd.DataFrame(cells, defined.index, defined.columns)
        return texts.loc[defined.any(axis=1), defined.any()]

    def difference(self, model: str, reference: str) -> pd.DataFrame:
        """Compare two models, paired by image or by observer.

        Parameters
        ----------
        model, reference
            Their labels.

        Returns
        -------
        pandas.DataFrame
            The ``mean``, ``low`` and ``high`` (95%) of the gain, by group and metric.

        Notes
        -----
        Images differ far more than models do, so two intervals in :meth:`table` often
        overlap where this paired one shows a clear difference.
        """
        return self._model_gain(model, reference).droplevel("model")[_SUMMARY[:3]]

    def group_difference(self, group: Any, reference: Any, over: str | None = None) -> pd.DataFrame:
        """Compare two groups, for every model.

        Parameters
        ----------
        group, reference
            Their values of the variable in ``by``, or tuples if there are several.
        over : {"images", "observers"}, optional
            What to resample. By default it is the observers if the groups are of different
            people, and else what the means are taken over.

        Returns
        -------
        pandas.DataFrame
            By model and metric, the ``mean``, ``low`` and ``high`` (95%) of ``group`` less
            ``reference``, the number ``n`` of the images or observers that it is ``over``, and
            whether it is ``paired``.

        Notes
        -----
        If at least half of the smaller group's images or observers are in the other too, the
        difference is paired over those. Otherwise the groups are resampled independently.

        Groups whose observers cannot be paired in that way are of different people. Any two
        sets of people differ on every image alike, so resampling images would find false effects.
        """
        codes, rows = [self.groups.find(one) for one in (group, reference)], {}
        if over is None:
            people = [set(self._observers.query(f"group == {code}")["unit"]) for code in codes]
            over = self.over if _can_pair(*people) else "observers"
        check_unit(over)
        units = self._images if over == "images" else self._observers
        for index, model in enumerate(self.models):
            own = units[units["model"] == index].set_index("unit")
            for metric in self.metrics:
                first, second = (own.loc[own["group"] == c, metric].dropna() for c in codes)
                gains = (first - second).dropna().to_numpy()
                paired = _can_pair(set(first.index), set(second.index))
                if paired:
                    found = mean_intervals(gains, np.zeros(len(gains), np.intp), 1, self.seed)[:, 0]
                else:
                    found = unpaired_interval(first.to_numpy(), second.to_numpy(), self.seed)
                rows[model, metric] = *found, paired, over
        index = pd.MultiIndex.from_tuples(rows, names=["model", "metric"])
        return pd.DataFrame(rows.values(), index, [*_SUMMARY, "paired", "over"]).astype({"n": int})

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Every pair of models and of groups, as a tidy table; with many groups, only the models.

        Each row is ``first`` less ``second``, ``within`` one group or model.
        """
        parts, labels = [], self.groups.labels
        for pair in combinations(self.models, 2):
            gain = self._model_gain(*pair).assign(paired=True, over=self.over)
            within = np.repeat(labels, len(self.metrics))
            parts.append(_contrast(gain, "models", *pair, within))
        has_few = len(self.groups) <= FEW_GROUPS
        values = self.groups.table.itertuples(index=False, name=None) if has_few else ()
        for (a, first), (b, second) in combinations(zip(labels, values, strict=False), 2):
            gain = self.group_difference(first, second)
            parts.append(_contrast(gain, "groups", a, b, gain.index.get_level_values("model")))
        if not parts:
            columns = [
                "between",
                "first",
                "second",
                "within",
                "metric",
                *_SUMMARY,
                "paired",
                "over",
            ]
            return pd.DataFrame(columns=columns)
        return pd.concat(parts).dropna(subset="mean").reset_index(drop=True)

    @property
    def group_comparisons(self) -> list[str]:
        """How the groups of :attr:`differences` were compared, in a sentence for each way."""
        if not 1 < len(self.groups) <= FEW_GROUPS:
            return []
        ways = self.differences.query("between == 'groups'").groupby(["over", "paired"])
        sentences = []
        for (over, paired), rows in ways:
            pairs = "; ".join((rows["first"] + " - " + rows["second"]).unique())
            which = f" ({pairs})" if len(ways) > 1 else ""
            how = (
                f"paired over {over}" if paired else f"unpaired: each group's {over} were resampled"
            )
            sentences.append(f"Differences between groups{which} are {how}.")
        return sentences

    def plot(self, metrics: str | Sequence[str] | None = None) -> Figure:
        """Draw the means with their intervals.

        Groups that are numbers, such as ``by="fixation"``, give a line for each model.

        Parameters
        ----------
        metrics
            Which to draw, each in a panel; by default all that are defined.

        Returns
        -------
        matplotlib.figure.Figure
            Its ``savefig`` writes PDF, SVG or PNG.
        """
        from napari_saliency.study.figures import plot_scores

        return plot_scores(self, metrics)

    def _model_gain(self, model: str, reference: str) -> pd.DataFrame:
        sides = []
        for label in (model, reference):
            if label not in self.models:
                raise SaliencyError(f"{label} was not scored, only {listing(self.models, 20)}.")
            own = self._units[self._units["model"] == self.models.index(label)]
            sides.append(own.set_index(["group", "unit"])[list(self.metrics)])
        gain, count = sides[0] - sides[1], len(self.groups)
        found = self._summarise(gain, gain.index.get_level_values("group").to_numpy(), count)
        return self._indexed(found, np.full(count, self.models.index(model)), np.arange(count))

    def _summarise(self, values: pd.DataFrame, sets: Array, count: int) -> Array:
        """Return :func:`mean_intervals` of each set's each metric."""
        width = len(self.metrics)
        codes = sets[:, None] * width + np.arange(width)
        return mean_intervals(values.to_numpy().ravel(), codes.ravel(), count * width, self.seed)

    def _indexed(self, found: Array, models: Array, groups: Array) -> pd.DataFrame:
        keys = self.groups.table.take(groups.repeat(len(self.metrics))).reset_index(drop=True)
        keys.insert(0, "model", pd.Index(self.models).take(models.repeat(len(self.metrics))))
        keys["metric"] = np.tile(self.metrics, len(models))
        return pd.DataFrame(found.T, pd.MultiIndex.from_frame(keys), _SUMMARY).astype({"n": int})

    def _wide(self, column: str) -> pd.DataFrame:
        width = len(self.metrics)
        index = self.summary.index.droplevel("metric")[::width]
        return pd.DataFrame(self.summary[column].to_numpy().reshape(-1, width), index, self.metrics)

    @property
    def _units(self) -> pd.DataFrame:
        return self._images if self.over == "images" else self._observers

    @cached_property
    def _images(self) -> pd.DataFrame:
        """The codes ``unit`` (the image), ``group`` and ``model``, and their scores."""
        cells = self._cell_means(self.trials.image_codes)
        if len(self.of_maps):
            cells = cells.set_index(["unit", "group", "model"])
            cells = cells.drop(columns=self.of_maps.columns).join(self.of_maps, how="outer")
            cells = cells.fillna({"fixations": 0}).astype({"fixations": int}).reset_index()
        return cells

    @cached_property
    def _observers(self) -> pd.DataFrame:
        """The same for observers, in whose means each image counts once."""
        images = len(self.trials.dataset)
        cells = self._cell_means(self.trials.observers[0] * images + self.trials.image_codes)
        each = cells.assign(unit=cells["unit"] // images).groupby(["unit", "group", "model"])
        return (
            each[list(self.metrics)].mean().assign(fixations=each["fixations"].sum()).reset_index()
        )

    def _cell_means(self, units: Array) -> pd.DataFrame:
        """Average the fixations' values by unit, group and model, in that order."""
        rows = np.concatenate(self.trials.scored)
        rows = rows[self.groups.codes[rows] >= 0]
        units, groups = units[rows], self.groups.codes[rows]
        codes = group_codes([units, groups], len(rows))
        sizes = np.bincount(codes)
        examples = np.empty(len(sizes), np.intp)
        examples[codes] = np.arange(len(rows))
        means = np.full((len(sizes), len(self.models), len(self.metrics)), np.nan)
        for model, by_metric in enumerate(self.at_fixations.values()):
            for metric, values in by_metric.items():
                own = values[rows]
                known = ~np.isnan(own)
                counts = sizes if known.all() else np.bincount(codes, known)
                sums = np.bincount(codes, np.where(known, own, 0))
                means[:, model, self.metrics.index(metric)] = sums / np.where(
                    counts, counts, np.nan
                )
        order = np.lexsort((groups[examples], units[examples]))
        repeated = order.repeat(len(self.models))
        return pd.DataFrame(
            means[order].reshape(-1, len(self.metrics)), columns=self.metrics
        ).assign(
            unit=units[examples[repeated]],
            group=groups[examples[repeated]],
            model=np.tile(np.arange(len(self.models)), len(order)),
            fixations=sizes[repeated],
        )

    def _decoded(self, cells: pd.DataFrame, unit_columns: Mapping[Any, Any]) -> pd.DataFrame:
        """Replace codes with the names of models, the groups' values and what describes a unit."""
        coded = [
            (unit_columns, "unit"),
            ({name: self.groups.table[name] for name in self.by}, "group"),
            ({"model": self.models}, "model"),
        ]
        names = {
            name: pd.Series(values).array.take(cells[code].to_numpy())
            for columns, code in coded
            for name, values in columns.items()
        }
        return pd.concat([pd.DataFrame(names), cells[["fixations", *self.metrics]]], axis=1)


def as_text(mean: float, low: float, high: float) -> str:
    """Return a mean with its interval, if it has one."""
    if np.isnan(mean):
        return ""
    return f"{mean:z.3f}" if np.isnan(low) else f"{mean:z.3f} [{low:z.3f}, {high:z.3f}]"


def _can_pair(first: set[int], second: set[int]) -> bool:
    """Say whether at least half of the smaller set is in the other too."""
    return 2 * len(first & second) >= min(len(first), len(second))


def _contrast(
    gain: pd.DataFrame, between: str, first: str, second: str, within: Any
) -> pd.DataFrame:
    names = {"between": between, "first": first, "second": second, "within": within}
    table = pd.DataFrame(names | {"metric": gain.index.get_level_values("metric")})
    return pd.concat([table, gain.reset_index(drop=True)], axis=1)
