from .saliency_layers import add_saliency as add_saliency
