"""Torch modules, and how to run them fast on the hardware at hand."""
