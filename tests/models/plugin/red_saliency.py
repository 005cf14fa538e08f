"""The smallest package that adds models."""

from napari_saliency import Model


class Redness(Model):
    def __init__(self, power=1.0):
        self.power = power

    def respond(self, rgb, span, progress):
        return rgb[..., 0] ** self.power


def brightness(rgb):
    return rgb.mean(axis=2)
