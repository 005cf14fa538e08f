"""What pops out, and generated search displays."""
