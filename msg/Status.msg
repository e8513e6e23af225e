# The state of the music node, which the other nodes follow.

bool ready              # the techniques are up, or have been waited for long enough
bool paused
float32 deadline        # seconds that it waits for scores, and again for re-ranking
string map_id
string map_name         # under maps_folder after a switch; else empty
