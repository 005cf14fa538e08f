"""Early vision: image normalisation, opponent channels, the pyramid, contrast sensitivity."""
