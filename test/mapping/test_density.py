import numpy as np

from support import linked, vpr
from vpr_ros.maps.map import Map
from vpr_ros.sources.folder import image_files


def test_only_pictures_that_are_far_apart_get_the_coarser_vlad(day, street_map, tmp_path):
    shuffled = np.random.default_rng(0).permutation(image_files(day))
    vpr("map", "build", linked(shuffled, tmp_path / "photos"), "--out", tmp_path / "map")
    sparse, route = (Map(path).arrays("sce/state") for path in (tmp_path / "map", street_map))
    assert len(sparse["head.mal.centres"]) == 32 and len(route["head.mal.centres"]) == 64
