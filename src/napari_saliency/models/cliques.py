"""Stentiford's clique model, with its tuning-free defaults."""

from napari_saliency.cliques.layout import MOST_VIEWS, input_shape
from napari_saliency.cliques.settings import Settings
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array, Shape
from napari_saliency.models.base import Model
from napari_saliency.vision.geometry import VIEW_DEGREES, Span


class CliqueModel(Model):
    """What pops out: the share of local structure that no clique matches, from 0 to 1.

    ``find_cliques`` gives the same map with the matches that made it, and takes the
    paper's parameters.
    """

    name = "cliques"
    units = "share unmatched"
    display_range = (0.0, 1.0)
    is_density = False
    tile_degrees = MOST_VIEWS * VIEW_DEGREES
    margin_degrees = 0.5 * VIEW_DEGREES

    def working_shape(self, shape: Shape, span: Span) -> Shape:
        """Keep the image's detail, since the search finds its own scale."""
        return input_shape(shape, span)

    def respond(self, rgb: Array, span: Span, progress: Progress = silent) -> Array:
        """Return the unmatched share on a coarse grid."""
        from napari_saliency.cliques.find import match_picture  # Loads numba.

        return match_picture(rgb, span, Settings(), progress).saliency
