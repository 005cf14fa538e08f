"""Every picture in, every map out, and tables."""
