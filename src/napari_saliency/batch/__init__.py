"""Maps of whole folders: resuming, workers and clusters."""
