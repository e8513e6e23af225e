"""From score vectors to a place. No matcher sees a future frame."""
