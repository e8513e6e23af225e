"""From a descriptor to a score for every place of a map."""
