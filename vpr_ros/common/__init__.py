"""Arrays, poses, images, errors and other small things that every folder uses."""
