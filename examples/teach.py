"""Teach a model to find nuclei from six clicks, and apply it to tissue that it has not seen."""

import sys

import napari
from skimage import data

from napari_saliency.viewer import add_saliency, teach

PIXELS_PER_DEGREE = 6  # Few pixels per degree make the model look at fine detail.

tissue = data.immunohistochemistry()
viewer = napari.Viewer()
left = viewer.add_image(tissue[:, :330], name="marked")
right = viewer.add_image(tissue[:, 330:], name="unseen", translate=(0, 345))
nuclei = viewer.add_points(
    [(273, 244), (426, 213), (279, 296), (490, 240), (267, 172), (252, 298)],
    name="nuclei",
    size=8,
    face_color="lime",
)

model = teach(viewer, {left: nuclei}, pixels_per_degree=PIXELS_PER_DEGREE)
heatmap = add_saliency(viewer, right, model)
model.save("nuclei.json")
print(f"{(heatmap.data > 3).mean():.0%} of the unseen tissue is over three times chance.")

viewer.fit_to_view()
if "--no-wait" not in sys.argv:
    napari.run()
