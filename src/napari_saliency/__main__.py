"""``python -m napari_saliency`` is the ``napari-saliency`` command."""

import sys

from napari_saliency.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
