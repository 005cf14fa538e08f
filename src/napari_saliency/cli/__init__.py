"""The `napari-saliency` command: argument parsing and progress bars."""
