# What one technique makes of one image.

std_msgs/Header header  # of that image
string technique
string map_id
float32[] scores        # one for each place
float32[] descriptor
int8[] local_features   # empty if the technique has none
uint32 revision         # of the map; one more after each `vpr map extend` or `update`
