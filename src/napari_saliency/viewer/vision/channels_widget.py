"""The Opponent channels widget."""

from functools import partial

from napari.components import ViewerModel

from napari_saliency.viewer.common.base import TaskWidget
from napari_saliency.viewer.common.controls import LayerSwitch
from napari_saliency.viewer.common.source_chooser import SourceChooser
from napari_saliency.viewer.common.steps import Steps
from napari_saliency.viewer.vision.channel_layers import (
    CHANNEL_TITLES,
    ChannelLayers,
    compute_channels,
)


class ChannelsWidget(TaskWidget):
    """Split an image into luminance, red-green and blue-yellow."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(
            napari_viewer,
            "Split an image as the retina does: into luminance, red against green, "
            "and blue against yellow.",
            "Run",
            "Add the three channels, or update those that this image has.",
        )
        self.image = SourceChooser(self)
        self.shown = LayerSwitch(self)

    def run(self) -> None:
        """Compute the channels of the chosen image."""
        source = self.image.source()
        self.start(partial(compute_channels, source), self._finish, source.layers)

    def _finish(self, result: ChannelLayers) -> Steps[None]:
        layers = yield from result.show()
        self.shown.offer(dict(zip(CHANNEL_TITLES.values(), layers, strict=True)))
        self.status.setText("RG and BY run from -1 (green, yellow) to 1 (red, blue); grey is 0.")
