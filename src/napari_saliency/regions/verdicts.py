"""Saying in words whether a difference between shares of attention is beyond their intervals."""

import numpy as np
import pandas as pd

HIGHER, LOWER, TOO_CLOSE = "higher", "lower", "too close to call"

SMALLEST_DIFFERENCE = 0.0005
"""A share of all attention. Less would be printed as 0.0 percentage points, so it is not called."""

INTERVAL = ["attention_low", "attention_high"]


def verdicts(difference: pd.Series, margin: pd.Series) -> pd.Series:
    """Return the word for each difference, or NaN where it is not known.

    Examples
    --------
    >>> verdicts(pd.Series([0.03, -0.01]), pd.Series([0.02, 0.02])).tolist()
    ['higher', 'too close to call']
    """
    is_clear = difference.abs() > margin.clip(lower=SMALLEST_DIFFERENCE)
    words = np.where(is_clear, np.where(difference > 0, HIGHER, LOWER), TOO_CLOSE)
    return pd.Series(words, difference.index).where(difference.notna() & margin.notna())


def margin_of(table: pd.DataFrame) -> pd.Series:
    """Return the half-width of each share's interval, as it was before being cut to 0 and 1."""
    return table[INTERVAL].sub(table["attention_share"], axis=0).abs().max(axis=1)


def judge_change(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Return the interval and the verdict of each row's change in share.

    The harmless changes to two pictures are independent, so their margins add as squares.
    """
    change = after["attention_share"] - before["attention_share"]
    margin = np.hypot(margin_of(before), margin_of(after))
    return pd.DataFrame(
        {
            "change_low": change - margin,
            "change_high": change + margin,
            "verdict": verdicts(change, margin),
        }
    )
