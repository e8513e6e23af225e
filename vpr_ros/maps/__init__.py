"""A map is a folder: keyframes in SQLite, and arrays derived from them."""
