"""From an image to a descriptor, and from a descriptor to a score for each place."""
