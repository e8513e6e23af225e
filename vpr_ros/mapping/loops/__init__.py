"""Finding loops is localising on a map that grows. `finder.py` is the place to start."""
