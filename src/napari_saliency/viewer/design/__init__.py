"""Hotspots, regions and designs side by side."""
