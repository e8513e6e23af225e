# What is known about one camera's frame of a keyframe, besides its pixels.

std_msgs/Header header      # of that frame
bool blank                  # there is no frame, or nothing in it, and no image follows

# What the pose needs. With one camera, all of it is empty on a map that knows nothing of its own.
sensor_msgs/CompressedImage grey    # only if the map has points
sensor_msgs/CameraInfo[<=1] calibration  # if one was reported, as for raw images of that size
geometry_msgs/Pose image_axes       # in the optical frame; they differ after stereo rectification
geometry_msgs/Pose[<=1] mounting    # of the optical frame in the base, if known
