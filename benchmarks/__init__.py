"""Timings and accuracy figures; `python -m benchmarks --help` says how to run them."""
