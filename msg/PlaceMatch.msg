# Where the robot is. One is published for each keyframe.

std_msgs/Header header      # of the camera frame
int32 place                 # the best guess, from 0; -1 if the frame had nothing in it
string technique            # the one that decided
float32 score               # the matcher's own measure; higher is better
float32 confidence          # the probability that the guess is within 2 places of the truth
bool accepted               # safe to act on
bool tracking               # false while the robot is lost
float32 speed               # places per keyframe; negative when backing up

string frame_id             # of the pose; empty if there is none
geometry_msgs/PoseWithCovariance pose  # of the robot's base, as on vpr/pose
bool metric                 # the pose is from geometry; else it is coarse
uint32 inliers              # points that a metric pose rests on

string label                # of the place
int32 recording             # that the place belongs to
string map_id
string[] techniques         # those whose scores arrived in time
bool reranked
uint8 camera                # which of the robot's cameras sees the place, from 0
int32[] candidates          # best first
float32[] candidate_scores
builtin_interfaces/Time keyframe  # the stamp of vpr/keyframe/image
