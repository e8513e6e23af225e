"""Fixes from EXIF, tables and NavSatFix become metres, and a match gives a fix back."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD
from pyproj import Geod

from support import STEP, linked, localize, refusal, vpr
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.common.gps import Fix, Projection
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map, extend_map
from vpr_ros.maps.map import Map
from vpr_ros.sources.export import write_bag
from vpr_ros.sources.fixes import Fixes, exif_fix
from vpr_ros.sources.folder import image_files
from vpr_ros.sources.opening import open_source
from vpr_ros.techniques.registry import recipe

EARTH = Geod(ellps="WGS84")
START = Fix(-33.9, -70.7, 500.0)


def north_of_start(metres, sigma=0.1):
    longitude, latitude, _ = EARTH.fwd(START.longitude, START.latitude, 0, metres)
    return Fix(latitude, longitude, START.altitude, sigma)


def metres_between(first, second):
    return EARTH.inv(first[1], first[0], second[1], second[0])[2]


def by_gps(drive):
    """The street runs north."""
    frames = [replace(f, pose=None, fix=north_of_start(f.pose.position[0])) for f in drive.frames]
    return replace(drive, frames=frames, frame_id="")


@given(st.floats(-89, 89), st.floats(-180, 180), st.floats(0, 360), st.floats(0, 5000))
def test_metres_are_those_along_the_ground_and_lead_back(latitude, longitude, bearing, metres):
    projection = Projection(Fix(latitude, longitude))
    fix = Fix(*EARTH.fwd(longitude, latitude, bearing, metres)[1::-1])
    east, north = metres * math.sin(math.radians(bearing)), metres * math.cos(math.radians(bearing))
    assert projection.position(fix) == pytest.approx([east, north, 0], abs=0.001)
    assert metres_between(projection.fix(projection.position(fix)), fix) < 0.001


def test_a_bags_fixes_become_poses_and_a_match_gives_a_fix(street, tmp_path):
    write_bag(by_gps(street.drive(STEP * np.arange(25))), tmp_path / "bag")
    path = build_map(open_source(tmp_path / "bag"), tmp_path / "map", recipe("light")).path
    map = extend_map(path, by_gps(street.drive([45, 46.5, 48])))
    for place, north in ((10, 15), (26, 46.5)):
        expected = Pose.planar(0, north, math.pi / 2)
        assert Pose.of(map.place(place).pose).travel(expected) < 0.001
    localizer = Localizer(map)
    match = [localizer.localize(street.view(STEP * place)) for place in range(4, 11)][-1]
    assert match.estimate.frame_id == "gps_enu"
    assert metres_between(match.fix, north_of_start(15)) < 0.5 < match.fix.sigma


def test_poses_from_odometry_stay_and_the_match_has_its_places_fix(street, tmp_path):
    drive = street.drive(STEP * np.arange(25))
    frames = [replace(f, fix=north_of_start(f.pose.position[0])) for f in drive.frames]
    map = build_map(replace(drive, frames=frames, frame_id="odom"), tmp_path / "m", recipe("light"))
    localizer = Localizer(map)
    match = [localizer.localize(street.view(STEP * place)) for place in range(4, 11)][-1]
    assert match.estimate.frame_id == "odom" and match.fix[:3] == north_of_start(15)[:3]


def test_a_table_of_latitudes_builds_a_map_and_corrects_one(day, own_map, tmp_path):
    fixes = [north_of_start(STEP * place) for place in range(40)]
    rows = [
        f"{i}.jpg;{fix.longitude};{fix.latitude}".replace(".", ",") for i, fix in enumerate(fixes)
    ]
    text = "\n".join(["Image;Lon;Latitude (°)", *rows]).replace(",jpg", ".jpg")
    (file := tmp_path / "gps.csv").write_text(text)
    vpr("map", "build", day, "--poses", file, "--out", tmp_path / "new", "--preset", "light")
    vpr("map", "poses", own_map, file)
    for path in (tmp_path / "new", own_map):
        assert Map(path).place(20).pose[:3] == pytest.approx([0, 30, 0], abs=0.001)
        result = localize(path, day, tmp_path / "r.csv")
        found = float(result["latitude"][20]), float(result["longitude"][20])
        assert metres_between(found, fixes[20]) < 0.5 and float(result["sigma_m"][20]) > 5

    file.write_text("file,lat,lon\n0.jpg,120,10\n")
    assert "line 2: a latitude" in refusal("map", "poses", own_map, file)


def test_photographs_from_lund_are_placed_by_their_exif(data, tmp_path):
    files = image_files(data / "geotagged")
    vpr("map", "build", linked(files[::2], tmp_path / "even"), "--out", tmp_path / "map")
    result = localize(tmp_path / "map", linked(files[1::2], tmp_path / "odd"), tmp_path / "r.csv")
    errors = [
        metres_between(
            (float(result["latitude"][i]), float(result["longitude"][i])), exif_fix(file)
        )
        for i, file in enumerate(files[1::2])
        if result["accepted"][i]
    ]
    print(len(errors), np.median(errors), max(errors))
    assert len(errors) >= 5 and max(errors) < 15


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (-33.5, -70.25, -4)),
        ({GPS.GPSStatus: "V"}, None),
        ({GPS.GPSLatitude: (0, 0, 0), GPS.GPSLongitude: (0, 0, 0)}, None),
        ({GPS.GPSLatitudeRef: None}, None),
    ],
)
def test_exif_has_hemispheres_and_may_be_void(changes, expected, tmp_path):
    tags = {GPS.GPSLatitude: (33, 30, 0), GPS.GPSLatitudeRef: "S", GPS.GPSAltitude: 4}
    tags |= {GPS.GPSLongitude: (70, 15, 0), GPS.GPSLongitudeRef: "W", GPS.GPSAltitudeRef: 1}
    exif = Image.Exif()
    exif[IFD.GPSInfo] = {tag: value for tag, value in (tags | changes).items() if value}
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    fix = exif_fix(tmp_path / "a.jpg")
    assert (fix and fix[:3]) == expected


def test_fixes_are_interpolated_across_the_date_line_but_not_across_an_outage():
    fixes = Fixes()
    for seconds, longitude, status in ((2, -179.0, 0), (1, 179.0, 0), (3, 5.0, -1), (9, 0.0, 0)):
        fixes.add(
            SimpleNamespace(
                header=SimpleNamespace(stamp=SimpleNamespace(sec=seconds, nanosec=0)),
                status=SimpleNamespace(status=status),
                latitude=10.0,
                longitude=longitude,
                altitude=0.0,
                position_covariance=[0] * 9,
                position_covariance_type=0,
            )
        )
    assert fixes.at(SECOND * 7 // 4).longitude == -179.5
    assert fixes.at(3 * SECOND).longitude == -179 and fixes.at(5 * SECOND) is None


def test_rows_of_a_logger_that_has_no_fix_give_no_pose(day, tmp_path):
    (file := tmp_path / "gps.csv").write_text(
        "file,lat,lon,alt\n0.jpg,0,0,0\n1.jpg,50,8,100\n2.jpg,,,\n3.jpg,50.0001,8,\n4.jpg,50,8,101\n"
    )
    images, out = linked(image_files(day)[:5], tmp_path / "images"), tmp_path / "map"
    assert "50.0000000°" in vpr(
        "map", "build", images, "--poses", file, "--out", out, "--preset", "light"
    )
    norths = [place.pose and round(place.pose[1], 1) for place in Map(out).places()]
    assert norths == [None, 0, None, 11.1, 0]
