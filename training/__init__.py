"""Scripts that rebuild the weights which ship with the package."""
