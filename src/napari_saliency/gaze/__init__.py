"""Fixation tables, and data sets of images with the fixations made on them."""
