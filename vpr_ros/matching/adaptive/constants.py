"""Constants that several parts of the adaptive matcher share."""

# Distances along the route, in waypoints.
RIGHT_RADIUS = 2  # a match this near the truth is right; `confidence` is the probability of that
SAFE_RADIUS = 5  # one further off would mislead the robot
TINY = 1e-300  # added to probability mass that is divided by
