"""Where next: simulated scanpaths, and the density of the next fixation."""
