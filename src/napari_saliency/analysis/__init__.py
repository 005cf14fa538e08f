"""Scores, hotspots, regions, reports and batches."""
