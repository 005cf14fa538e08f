"""Make the widgets' layers from a script."""

import sys

import napari
from skimage import data

from napari_saliency.viewer import (
    add_cliques,
    add_opponent_channels,
    add_pyramid,
    add_saliency,
    add_search_display,
)

viewer = napari.Viewer()

display, masks = add_search_display(viewer, "q_among_o", set_size=16)
heatmap, edges, gradients, pair, targets = add_cliques(viewer, display)
edges.metadata["drawing"].show(min_size=50)
edges.selected_data = {0}
print(
    f"{edges.features['clique'].nunique()} large cliques; the target is at {targets.data.round()}"
)

photo = viewer.add_image(data.astronaut(), name="astronaut", translate=(0, 540))
for layer in [*add_opponent_channels(viewer, photo), *add_pyramid(viewer, photo, "RG", csf=True)]:
    layer.visible = False
saliency = add_saliency(viewer, photo, model="fast")
print(f"The most salient place is looked at {saliency.data.max():.0f} times as often as chance.")

viewer.fit_to_view()
if "--no-wait" not in sys.argv:
    napari.run()
