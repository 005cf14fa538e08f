"""Reading fixation tables."""

import pandas as pd

from napari_saliency.core.files import PathLike


def read_fixations(path: PathLike) -> pd.DataFrame:
    """Read a table with the columns image, subject, x, y and duration_ms."""
    return pd.read_csv(path, dtype={"image": str, "subject": str})
