"""What all widgets share: the worker base, sources, results and controls."""
