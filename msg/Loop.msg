# The robot is back at a place that it has recorded before, in this recording or an earlier one.

std_msgs/Header header                  # the stamp of the current frame, and the robot's base
builtin_interfaces/Time earlier_stamp   # zero if the earlier place has none
int32 place                             # of the current frame
int32 earlier_place
int32 earlier_recording
float32 confidence                      # that the earlier place is within 2 places of the truth

bool has_pose                           # where geometry allows
geometry_msgs/PoseWithCovariance pose   # of the base now, in the axes of the base then
