"""Teaching a model from the viewer, and showing what it has learned."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from napari.components import ViewerModel
from napari.layers import Layer

from napari_saliency.core.progress import Progress, silent, tracked
from napari_saliency.io.axes import ChannelAxis
from napari_saliency.models.svm import SvmModel
from napari_saliency.models.teach import Teacher
from napari_saliency.stacks.saliency import stack_saliency
from napari_saliency.viewer.common.session import SESSION
from napari_saliency.viewer.common.source import Layers, Source
from napari_saliency.viewer.common.styles import show_heatmap
from napari_saliency.viewer.learn.marks import Marks
from napari_saliency.viewer.saliency.saliency_layers import SaliencyLayers
from napari_saliency.vision.geometry import Viewing

TAUGHT = "taught"
"""The label of the last taught model in the model menus."""


def teach(
    viewer: ViewerModel,
    examples: Mapping[Layers, Layer | Sequence[Layer]],
    *,
    features: str = "fast",
    pixels_per_degree: float | None = None,
    channel_axis: ChannelAxis = "auto",
) -> SvmModel:
    """Learn what matters from marked images, lay a heatmap over each, and return the model.

    Parameters
    ----------
    viewer, channel_axis
        As for :func:`add_saliency`.
    examples
        For each image layer, the Points or Labels layers that mark it. Points and label 1
        mark what matters, and label 2 what does not.
    features
        The name of a feature set.
    pixels_per_degree
        Fewer make the model look at finer detail. The model keeps this value.

    Examples
    --------
    >>> from skimage import data
    >>> viewer = ViewerModel()
    >>> coins = viewer.add_image(data.coins())
    >>> teach(viewer, {coins: viewer.add_points([(54, 44), (125, 205)])}).trained_on["examples"]
    2
    """
    marks = [
        Marks.read(
            Source.of(viewer, image, channel_axis), own if isinstance(own, Sequence) else [own]
        )
        for image, own in examples.items()
    ]
    lesson = Course(features, pixels_per_degree).learn(marks)
    lesson.show()
    return lesson.model


@dataclass
class Lesson:
    """A taught model and its maps of the marked images, ready to be shown."""

    model: SvmModel
    maps: list[SaliencyLayers]

    def show(self) -> None:
        """Offer the model in the menus, and update the heatmaps without interrupting the brush."""
        SESSION.offer(TAUGHT, self.model)
        # Only the uppermost image comes forward: it is the one that is being marked.
        maps = sorted(self.maps, key=lambda one: one.source.viewer.layers.index(one.source.layer))
        for result in maps:
            layers = result.source.viewer.layers
            selected, count = set(layers.selection), len(layers)
            source = replace(result.source, in_front=result is maps[-1])
            heatmap = show_heatmap(source, "saliency", result.saliency, result.model)
            if len(layers) > count:
                layers.move(layers.index(heatmap), max(map(layers.index, source.layers)) + 1)
                layers.selection = selected


class Course:
    """A teacher who keeps each marked frame's features from one lesson to the next."""

    def __init__(self, features: str, pixels_per_degree: float | None) -> None:
        self.settings = features, pixels_per_degree
        self._teacher = Teacher(features, Viewing(pixels_per_degree))
        self._keys: set[Hashable] = set()

    def learn(self, examples: Sequence[Marks], progress: Progress = silent) -> Lesson:
        """Fit a model to these examples alone, touching no layer."""
        teacher, per_degree = self._teacher, self.settings[1]
        teacher.features.load(progress)
        masks = {
            (marks.source.layer.unique_id, index): (marks.source, mask)
            for marks in examples
            for index, mask in marks.masks().items()
        }
        for key in self._keys - masks.keys():
            teacher.forget(key)
        self._keys = set(masks)
        for key, (source, mask) in tracked(masks.items(), progress, "Reading the examples"):
            picture = source.stack.frame(key[1]).picture(source.shape, progress)
            viewing = source.viewing(per_degree, reduced=True)
            teacher.set_examples(key, picture, mask, viewing=viewing, progress=progress)
        model = teacher.fit(progress).replace(name=TAUGHT)
        return Lesson(model, [self._map(marks.source, model, progress) for marks in examples])

    def _map(self, source: Source, model: SvmModel, progress: Progress) -> SaliencyLayers:
        key = source.layer.unique_id, ()
        if key in self._keys:
            values = source.map(lambda *_: self._teacher.predict(key), progress)
        else:
            # A stack is redrawn after every stroke, so only the frame in view is computed.
            values = stack_saliency(
                source.stack.seen(source.viewing(self.settings[1])),
                model,
                shape=source.shape,
                lazy=bool(source.index),
                ready=source.index,
                progress=progress,
            )
        return SaliencyLayers(source, model, values)
