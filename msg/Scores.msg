# What one technique makes of one image.

std_msgs/Header header  # of that image
string technique
string map_id
float32[] scores        # one for each place
float32[] descriptor
int8[] local_features   # empty if the technique has none
uint32[] history        # an id for each revision of the map, up to the one that was scored against
