"""Find, without labels, where the passes of a map show the same places."""
