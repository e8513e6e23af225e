# Patches that NCGM paired between a query and a place. Coordinates run from 0 to 1.

int32 place
float32[] query_x
float32[] query_y
float32[] place_x
float32[] place_y
float32[] strength
