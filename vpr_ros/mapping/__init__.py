"""Record, build, extend and survey maps."""
