# The parameters that are most often changed, at their defaults; docs/reference.md has all.
# Copy this file and give it as params_file. Launch arguments override it.
/**/keyframe:
  ros__parameters:
    min_distance: 0.5
    min_turn: 15.0
    min_change: 0.03
    heartbeat: 1.0

/**/music:
  ros__parameters:
    matcher: adaptive
    candidates: 100
    deadline: 2.0
    initialpose: false
    global_frame: map

/**/recorder:
  ros__parameters:
    min_distance: 0.5
    min_turn: 15.0
    min_change: 0.1
    map_frame: map
    base_frame: base_link
