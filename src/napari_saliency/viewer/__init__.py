"""The napari face: widgets, and the scripted calls that add the same layers."""

import lazy_loader

# The scripted calls are listed in __init__.pyi. They need no Qt; only the widgets do.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
