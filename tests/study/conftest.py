import numpy as np
import pandas as pd
import pytest
from PIL import Image

SHAPE = 60, 80


@pytest.fixture(scope="session")
def experiment():
    """Five pictures of a spot. Six observers see each twice, and find it sooner when searching."""
    rng, pictures, trials = np.random.default_rng(1), {}, []
    for number, name in enumerate("abcde"):
        spot = rng.uniform(15, np.subtract(SHAPE, 15))
        glow = np.exp(-np.square(np.indices(SHAPE).T - spot).sum(axis=2).T / 150)
        pictures[name] = (20 + 200 * glow).astype(np.uint8)
        for observer in range(6):
            for turn, (task, scatter) in enumerate([("free", 14), ("search", 4)]):
                y, x = (spot + rng.normal(0, scatter, (5, 2))).clip(0, (59, 79)).round().T
                durations = rng.integers(60, 400, 5).astype(float)
                trial = {"image": name, "subject": f"P{observer}", "x": x, "y": y}
                trial |= {"duration_ms": durations, "trial": 2 * number + turn + 1}
                trial |= {"start_ms": (durations + 30).cumsum() - durations, "task": task}
                trials.append(pd.DataFrame(trial | {"age": "young" if observer < 3 else "old"}))
    return pictures, pd.concat(trials, ignore_index=True)


@pytest.fixture
def on_disk(experiment, tmp_path):
    """The experiment's folder: stimuli, a file for each observer, and boxes."""
    pictures, table = experiment
    folder = tmp_path / "experiment"
    for part in ("stimuli", "exports"):
        (folder / part).mkdir(parents=True)
    for name, picture in pictures.items():
        Image.fromarray(picture).save(folder / "stimuli" / f"{name}.png")
    for subject, rows in table.groupby("subject"):
        rows.to_csv(folder / "exports" / f"{subject}.csv", index=False)
    (folder / "boxes.csv").write_text("name,x,y,width,height\nleft,0,0,40,60\ntop,0,0,80,20\n")
    return folder
