"""The saliency heatmap of a layer."""
