"""Named parts of an image, which design checks and studies both measure."""
