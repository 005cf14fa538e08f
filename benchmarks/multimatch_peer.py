"""Make the values of multimatch-gaze that the tests keep.

In an environment of its own, with ``pip install multimatch-gaze==0.1.3``:

    python benchmarks/multimatch_peer.py > tests/study/multimatch_values.json
"""

import json

import multimatch_gaze
import numpy as np

SCREEN = [1280, 720]
THRESHOLDS = {"amplitude": 147.0, "direction": 45.0, "duration_ms": 300.0}
FIELDS = [("start_x", float), ("start_y", float), ("duration", float)]


def draw_path(random: np.random.Generator, length: int) -> list[tuple[float, ...]]:
    """Return a random walk whose last saccade is long.

    multimatch-gaze loses a saccade if it joins a short last one to one that has just been
    joined itself, so these paths never ask that of it.
    """
    places = np.divide(SCREEN, 2) + random.normal(0, 110, (length, 2)).cumsum(axis=0)
    durations = random.gamma(4, 65, length)
    places[-1] = places[-2] + (900, 0)
    return [tuple(row) for row in np.column_stack([places, durations]).round(1).tolist()]


def main() -> None:
    """Print a case on each line."""
    random, cases = np.random.default_rng(0), []
    for lengths in [(3, 3), (3, 9), (4, 5), (8, 8), (12, 7), (15, 16), (6, 25), (30, 24)]:
        paths = [draw_path(random, length) for length in lengths]
        records = [np.array(path, FIELDS) for path in paths]
        amplitude, direction, duration = THRESHOLDS.values()
        plain = multimatch_gaze.docomparison(*records, SCREEN)
        simple = multimatch_gaze.docomparison(
            *records, SCREEN, True, direction, duration, amplitude
        )
        cases.append(json.dumps({"paths": paths, "plain": plain, "simplified": simple}))
    print("[\n" + ",\n".join(cases) + "\n]")


if __name__ == "__main__":
    main()
