"""Learn ``filters-1`` and ``read-out-1`` from scratch: 8 minutes on a GPU.

First a read-out of DINOv2 is fitted to the fixations. 900 photographs are too few to teach
a small network what a face or a word is, so the network then imitates that teacher, on
crops and collages of the same photographs.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from tqdm import trange

from training.crops import Crops
from training.kernel_files import write_kernels
from training.networks import Student, Teacher, resized
from training.photographs import training_photographs

BATCH = 64
STUDENT_INPUT = (192, 256)


def negative_log_likelihood(log_saliency: torch.Tensor, gaze: torch.Tensor) -> torch.Tensor:
    """Return the negative log likelihood of one fixation drawn from ``gaze``."""
    log_density = log_saliency.float().flatten(1).log_softmax(1)
    return -(log_density * gaze.flatten(1)).sum() / gaze.sum()


def minimise(
    network: nn.Module, loss: Callable[[], torch.Tensor], steps: int, rate: float, decay: float
) -> None:
    """Minimise ``loss`` by AdamW, with a rate that rises and then falls to zero."""
    learning = [weights for weights in network.parameters() if weights.requires_grad]
    optimiser = torch.optim.AdamW(learning, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, steps, pct_start=0.03, cycle_momentum=False
    )
    for _ in trange(steps, mininterval=30, desc=type(network).__name__):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()
    network.eval()


def learn(crops: Crops, teacher: Teacher, student: Student, steps: int) -> None:
    """Fit the teacher's read-out, and then the student."""
    half_precision = torch.autocast(crops.images.device.type, torch.bfloat16)

    def teacher_loss() -> torch.Tensor:
        rgb, gaze, prior = crops.draw(BATCH, augmentation=1.0)
        with half_precision:
            saliency, _ = teacher(rgb)
        return negative_log_likelihood(resized(saliency.float(), gaze) + prior, gaze)

    def student_loss() -> torch.Tensor:
        rgb = torch.cat([crops.draw(BATCH, augmentation=1.0)[0], crops.collages(BATCH)])
        small = functional.interpolate(rgb, STUDENT_INPUT, mode="bilinear", antialias=True)
        with half_precision:
            with torch.no_grad():
                taught, features = teacher(rgb)
            own, imitated = student(small)
            imitated = resized(imitated, features)
        taught = resized(taught.float(), own).flatten(1).softmax(1)
        return negative_log_likelihood(own, taught) + 4 * functional.mse_loss(
            imitated.float(), features.float()
        )

    minimise(teacher, teacher_loss, max(2, steps // 6), rate=1.5e-3, decay=0.3)
    minimise(student, student_loss, steps, rate=5e-3, decay=0.05)


def main() -> None:
    """Train on MIT1003, less its test images, and write both files of kernels."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mit1003", type=Path, help="with fixations.csv and test_images.txt")
    parser.add_argument("out", type=Path, help="the folder for filters.npz and read-out.npz")
    parser.add_argument("--backbone", default="facebook/dinov2-small")
    parser.add_argument("--steps", type=int, default=13_000)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    device = "cuda" if torch.cuda.is_available() else "cpu"
    training = training_photographs(options.mit1003)
    teacher = Teacher(options.backbone).to(device)
    student = Student().to(device, memory_format=torch.channels_last)
    learn(Crops(training, device), teacher, student, options.steps)
    for name, network, dtype in ("filters", student, np.int8), ("read-out", teacher, np.int16):
        write_kernels(name, network.kernels(), dtype, options.out)


if __name__ == "__main__":
    main()
