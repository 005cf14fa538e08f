"""Feature maps for the linear SVM, and the named sets of them."""

from napari_saliency.models.features.sets import FEATURE_SETS as FEATURE_SETS
