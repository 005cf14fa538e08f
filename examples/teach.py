"""Teach a model to find nuclei from six clicks, and count them in tissue that it has not seen."""

import sys

import napari
from skimage import data

from napari_saliency.viewer import add_objects, add_saliency, teach

tissue = data.immunohistochemistry()
viewer = napari.Viewer()
left = viewer.add_image(tissue[:, :330], name="marked")
right = viewer.add_image(tissue[:, 330:], name="unseen", translate=(0, 345))
nuclei = viewer.add_points(
    [(273, 244), (426, 213), (279, 296), (490, 240), (267, 172), (252, 298)],
    name="nuclei",
    size=18,
    face_color="transparent",
    border_color="lime",
)

model = teach(viewer, {left: nuclei})
add_saliency(viewer, right, model)
table = add_objects(viewer, right, model).features
model.save("nuclei.json")
print(f"The unseen tissue has {len(table)} such nuclei, of {table['area'].median():.0f} pixels.")

viewer.fit_to_view()
if "--no-wait" not in sys.argv:
    napari.run()
