"""From a descriptor to its scores against a map."""
