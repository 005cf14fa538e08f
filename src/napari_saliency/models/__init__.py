"""Saliency models: feature sets, SVM fitting, baselines and the model file."""
