"""Ground truth, metrics and reports."""
