"""Folders, videos and bags, with their poses, as one kind of thing: a source of frames."""
