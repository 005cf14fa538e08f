"""How well ``detect_fixations`` agrees with two coders, at other rates and with more noise.

Run ``python -m benchmarks.fixation_detection``. It prints the table in docs/gaze-files.md.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from napari_saliency.gaze.samples import detect_fixations

PIXELS_PER_DEGREE = 32.3
CODERS = ("coder_mn", "coder_ra")
FIXATION = 1
RATES = (2000, None, 120, 60, 30)
"""In hertz; None leaves a recording as it is."""
NOISES = (0, 0.1, 0.25, 0.5, 1)
"""Standard deviations in degrees, along each axis."""


def degrade(recording: pd.DataFrame, rate: int | None, noise: float, seed: int) -> pd.DataFrame:
    """Return a recording resampled at a ``rate``, with white ``noise`` added."""
    times = recording["time_ms"].to_numpy(float)
    wanted = times if rate is None else np.arange(0, times[-1], 1000 / rate)
    nearest = np.rint(np.interp(wanted, times, np.arange(len(times)))).astype(int)
    seen = recording[["x", "y"]].where(recording[["x", "y"]].any(axis=1))
    errors = np.random.default_rng(seed).normal(0, noise * PIXELS_PER_DEGREE, (2, len(wanted)))
    x, y = np.array([np.interp(wanted, times, seen[axis]) for axis in "xy"]) + errors
    return recording.take(nearest).assign(time_ms=wanted, x=x, y=y)


def agreement(samples: pd.DataFrame) -> float:
    """Return the mean Cohen's kappa with the coders, on whether each sample is in a fixation."""
    found = detect_fixations(samples, PIXELS_PER_DEGREE)
    since = samples["time_ms"].to_numpy()[:, None] - found["start_ms"].to_numpy()
    # A hair less than the duration, which is rounded, so that the next sample stays outside.
    inside = ((since >= 0) & (since < found["duration_ms"].to_numpy() - 1e-3)).any(axis=1)
    return float(np.mean([cohen_kappa_score(inside, samples[c] == FIXATION) for c in CODERS]))


def main() -> None:
    """Print the agreement at each rate and noise."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    folder = parser.parse_args().data / "samples"
    recordings = [pd.read_csv(path) for path in sorted(folder.glob("*.csv"))]
    coders = [cohen_kappa_score(*(one[c] == FIXATION for c in CODERS)) for one in recordings]
    print(f"The coders agree at {np.mean(coders):.3f} on {len(recordings)} recordings.\n")
    print("| Added noise | " + " | ".join(f"{r} Hz" if r else "As recorded" for r in RATES) + " |")
    print("| --- " * (len(RATES) + 1) + "|")
    for noise in NOISES:
        kappas = (
            np.mean([agreement(degrade(one, rate, noise, i)) for i, one in enumerate(recordings)])
            for rate in RATES
        )
        print(f"| {noise}° | " + " | ".join(f"{kappa:.3f}" for kappa in kappas) + " |")


if __name__ == "__main__":
    main()
