"""Train the SCE/NCGM model on pictures of the same places, such as two passes along a route."""
