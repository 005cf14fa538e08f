"""Design checks: hotspots, A/B comparisons and reports."""
