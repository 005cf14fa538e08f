"""Where the eye goes next: a model of the next fixation, and whole paths drawn from it."""
