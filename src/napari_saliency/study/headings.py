"""Keeping a file's own variables apart from the columns of results."""

import pandas as pd

from napari_saliency.study.filters import IN_FILE
from napari_saliency.study.metrics import METRICS
from napari_saliency.study.multimatch import DIMENSIONS

SCANPATH_METRICS = ("Likelihood", "History gain", *DIMENSIONS)

_RESULT_COLUMNS = {
    *("model", "metric", "fixations", "mean", "low", "high", "n", "trained_on", "training_images"),
    *("region", "looked", "dwell_ms", "time_to_first_ms", "first_fixation", "revisits"),
    *("observers", "observers_looked", "saliency", "z_score", "percentile"),
    *METRICS,
    *SCANPATH_METRICS,
}
"""Beside these, every heading that ends in ``_share`` may be that of a model."""


def apart_from_results(rows: pd.DataFrame) -> pd.DataFrame:
    """Rename the variables whose headings a table of results needs for itself."""
    names = {}
    for name in rows.columns:
        if name in _RESULT_COLUMNS or str(name).endswith("_share"):
            names[name] = name + IN_FILE
            while names[name] in rows:
                names[name] += IN_FILE
    return rows.rename(columns=names)
