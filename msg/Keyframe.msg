# What is known about a keyframe besides its pixels.

builtin_interfaces/Time id  # the stamp of its image and its scores; unlike a camera's, it is unique
std_msgs/Header camera
float32 travel              # metres since the last keyframe; NaN without odometry
bool restarted              # the camera's time jumped back
bool blank                  # there is nothing in it, and no image follows
float32 heartbeat           # most seconds to the next keyframe, while the camera works

# What the pose needs. All of it is empty on a map that knows nothing of its camera.
sensor_msgs/CompressedImage grey    # only if the map has points
sensor_msgs/CameraInfo[<=1] calibration  # if one was reported, as for raw images of that size
geometry_msgs/Pose image_axes       # in the optical frame; they differ after stereo rectification
geometry_msgs/Pose[<=1] mounting    # of the optical frame in the base, if known
