"""Early vision: opponent channels and the steerable pyramid."""
