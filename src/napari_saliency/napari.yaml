name: napari-saliency
display_name: Saliency
