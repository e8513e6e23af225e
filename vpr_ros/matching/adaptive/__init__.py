"""The adaptive matcher. docs/adaptive.md has its equations."""
