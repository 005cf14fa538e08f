"""What every saliency model offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_saliency.core.files import PathLike
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array, Shape
from napari_saliency.models.model_file import BuiltInFile
from napari_saliency.vision.geometry import DEFAULT_VIEWING, VIEW_DEGREES, Span, Viewing
from napari_saliency.vision.image import check_image, prepare
from napari_saliency.vision.resample import resize


class Model(ABC):
    """A function from one picture to a saliency map.

    A subclass says how many pixels it wants (:meth:`working_shape`) and responds
    to them (:meth:`respond`). Stacks, tiles and lazy arrays build on those two.
    """

    name: str
    units: str = "× chance"
    """What a value means, for a colour bar."""
    display_range: tuple[float, float] = (0.0, 8.0)
    """Colour limits that serve every image, so that maps can be compared by eye."""
    is_density: bool = True
    """Whether a map is its response divided by the mean over the whole image."""
    tile_degrees: float = 6 * VIEW_DEGREES
    """The longest side that :meth:`respond` should be given at once."""
    margin_degrees: float = 0.75 * VIEW_DEGREES
    """How far from a tile's edge the response is the same as in the whole image."""
    pixel_multiple: int = 1
    """A tile of the working image should start and end at multiples of this."""
    pixels_per_degree: float | None = None
    """Used where the caller gives none: a taught model keeps the scale of its lessons."""

    def viewing(self, asked: Viewing) -> Viewing:
        """Return the geometry to use, given the one asked for."""
        return Viewing(asked.pixels_per_degree or self.pixels_per_degree, asked.pixel_aspect)

    @abstractmethod
    def working_shape(self, shape: Shape, span: Span) -> Shape:
        """Return the grid on which to see an image of ``shape`` pixels and ``span`` degrees."""

    @abstractmethod
    def respond(self, rgb: Array, span: Span, progress: Progress = silent) -> Array:
        """Return non-negative float32 responses, on a grid of any size over the same extent.

        ``rgb`` is the working image, or a tile of it, as ``vision.image.prepare`` gives it.
        """

    def respond_batch(self, frames: Sequence[Array], span: Span) -> list[Array]:
        """Respond to several working images of one shape."""
        return [self.respond(rgb, span) for rgb in frames]

    @property
    def batch_size(self) -> int:
        """How many frames :meth:`respond_batch` handles best."""
        return 1

    @property
    def fingerprint(self) -> str:
        """Text that differs between any two models that give different maps."""
        return self.name

    def without_center_prior(self) -> Self:
        """Return this model with no preference for any position."""
        return self

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, which :func:`load_model` reads."""
        biased = self.fingerprint != self.without_center_prior().fingerprint
        BuiltInFile.model_validate({"built_in": self.name, "center_prior": biased}).write(path)

    def load(self, progress: Progress = silent) -> None:  # noqa: B027
        """Fetch what the first map would otherwise wait for, or say why it cannot be had."""

    def finish(self, response: Array) -> Array:
        """Turn the response to a whole image into values in :attr:`units`."""
        if not self.is_density:
            return response
        mean = response.mean()
        return response / mean if mean > 0 else np.ones_like(response)

    def coarse_map(
        self, image: ArrayLike, viewing: Viewing = DEFAULT_VIEWING, progress: Progress = silent
    ) -> Array:
        """Return the map of one picture at the model's own resolution."""
        array = check_image(image)
        span = self.viewing(viewing).span(array.shape)
        rgb = prepare(array, self.working_shape((array.shape[0], array.shape[1]), span))
        return self.finish(self.respond(rgb, span, progress))

    def predict(
        self, image: ArrayLike, viewing: Viewing = DEFAULT_VIEWING, progress: Progress = silent
    ) -> Array:
        """Return the float32 map of one picture, in one piece, at the picture's size."""
        array = check_image(image)
        return resize(self.coarse_map(array, viewing, progress), (array.shape[0], array.shape[1]))
