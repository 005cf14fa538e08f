"""Errors, progress, limits and safe file writing, which every other package uses."""
