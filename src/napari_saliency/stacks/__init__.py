"""Any 2-D function over stacks, lazy and multiscale arrays, and tiles."""
