from .core.errors import Cancelled as Cancelled
from .core.errors import SaliencyError as SaliencyError
from .vision.files import read_image as read_image
