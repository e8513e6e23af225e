"""Files of poses: their columns, units and conventions."""
