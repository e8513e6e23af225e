# What one technique makes of one image.

std_msgs/Header header  # of that image
string technique
string map_id
float32[] scores        # one for each place; on a map of over 2,048 places, one for each of `places`
float32[] descriptor
int8[] local_features   # empty if the technique has none
uint32[] history        # an id for each revision of the map, up to the one that was scored against
int32[] places          # on such a map: the best ones, best first
uint32 fit              # on such a map: the entry of `history` with which `descriptor` was fitted
