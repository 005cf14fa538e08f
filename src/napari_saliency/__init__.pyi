from .core.errors import Cancelled as Cancelled
from .core.errors import SaliencyError as SaliencyError
from .gaze.dataset import load_dataset as load_dataset
from .gaze.read import read_fixations as read_fixations
from .stacks.saliency import saliency_map as saliency_map
from .vision.files import read_image as read_image
