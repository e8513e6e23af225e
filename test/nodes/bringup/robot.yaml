/**:
  ros__parameters:
    robot_name: rover
    global_frame_id: map
    threads: auto
    candidates: 30
