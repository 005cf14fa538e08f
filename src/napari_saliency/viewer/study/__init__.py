"""Fixations over an image, and models scored against them."""
