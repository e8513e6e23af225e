# What is known about a keyframe besides its pixels.

builtin_interfaces/Time id  # the stamp of its images and its scores; unlike a camera's, it is unique
std_msgs/Header camera      # of the first camera that has a frame
float32 travel              # metres since the last keyframe; NaN without odometry
bool restarted              # the camera's time jumped back
bool blank                  # there is nothing in it, and no image follows
float32 heartbeat           # most seconds to the next keyframe, while the camera works
CameraView[] views          # one for each of the robot's cameras
