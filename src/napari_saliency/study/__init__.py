"""Eye-tracking studies: metrics, evaluation and training on data sets."""
