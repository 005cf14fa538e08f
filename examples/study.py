"""An eye-tracking study, from an export to scores, a retrained model and a tidy table.

The observers are simulated, so the scores show the steps and not how good the models are.
It writes into the folder ``study``. Pass ``--no-wait`` to close the viewer at the end.
"""

import sys
from pathlib import Path

import napari
import numpy as np
import pandas as pd
from PIL import Image
from skimage import data

import napari_saliency as ns
from napari_saliency.viewer import compare_with_gaze

# Stand in for an experiment: pictures in the middle of a screen, and a German export.
SCREEN = (1920, 1080)
TARGETS = {
    "astronaut": [(225, 110), (225, 150), (165, 350), (400, 150), (330, 430)],
    "chelsea": [(170, 115), (315, 135), (260, 240)],
    "coffee": [(290, 140), (360, 280), (200, 250)],
    "rocket": [(322, 170), (322, 330), (80, 200), (560, 220)],
}
stimuli = Path("study", "stimuli")
stimuli.mkdir(parents=True, exist_ok=True)
random, trials = np.random.default_rng(0), []
for name, targets in TARGETS.items():
    picture = Image.fromarray(getattr(data, name)())
    picture.save(stimuli / f"{name}.jpg", quality=95)
    for observer in range(1, 7):
        spots = random.choice(targets, 7) + random.normal(0, 22, (7, 2))
        x, y = (spots + np.subtract(SCREEN, picture.size) / 2).T
        trial = {"Bild": f"{name}.jpg", "Vp": f"P{observer}", "X": x, "Y": y}
        trials.append(pd.DataFrame(trial | {"Dauer": random.gamma(4, 65, 7)}))
pd.concat(trials).round(1).to_csv("study/export.csv", sep=";", decimal=",", index=False)

# Say only what the file does not.
fixations = ns.read_fixations(
    "study/export.csv",
    stimuli,
    columns={"image": "Bild", "subject": "Vp", "duration": "Dauer"},
    screen=SCREEN,
    placement="center",
)

# Score the models on the whole study.
scores = ns.evaluate(["fast", "buzatu", "center"], stimuli, fixations, ceiling=True)
print(scores)
scores.save("study/scores")

# One row for each model and fixation, for a mixed model or a plot.
tidy = ns.saliency_at_fixations(["fast", "buzatu"], stimuli, fixations)
print(tidy.groupby(["model", "subject"])["z_score"].mean().unstack().round(2))

# Train on these observers. The scores are those of the images held out.
model = ns.train(stimuli, fixations, holdout=0.25)
model.save("study/model.json")
print(model.scores)

# Look at one image: fixations, scanpaths, and where the model differs from people.
viewer = napari.Viewer()
(layer,) = viewer.open(stimuli / "astronaut.jpg")
print(compare_with_gaze(viewer, layer, fixations, "fast"))

if "--no-wait" not in sys.argv:
    napari.run()
