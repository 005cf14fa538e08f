"""Training a model on gaze, and teaching one by clicks."""
