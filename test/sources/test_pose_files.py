"""A file of poses gives the poses that were written into it, or a refusal. Never other poses."""

import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod
from scipy.spatial.transform import Rotation

from support import pose_of, refusal, vpr
from vpr_ros.common.camera import OPTICAL_IN_BODY, Camera
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND, Pose
from vpr_ros.sources.frames import Frame
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions, TableOptions
from vpr_ros.sources.pose_files.pairing import with_poses
from vpr_ros.sources.pose_files.reading import read_pose_table

COUNT, START = 12, 1_700_000_000
OPTICAL = Pose.of(OPTICAL_IN_BODY)
NAMES = [f"{i}.png" for i in range(COUNT)]


def drive(seed=0, origin=(140, -60, 2), climb=0.0):
    """A robot that goes ahead, and turns now and then."""
    rng = np.random.default_rng(seed)
    yaws = rng.uniform(-3, 3) + np.cumsum(rng.normal(0, 0.2, COUNT))
    steps = np.column_stack([np.cos(yaws), np.sin(yaws), np.full(COUNT, climb)])
    turns = Rotation.from_euler("z", yaws[:, None])
    return [pose_of(*pair) for pair in zip(origin + np.cumsum(steps, axis=0), turns, strict=True)]


def read(tmp_path, rows, name="poses.txt", stamped=False, camera=None, **options):
    (file := tmp_path / name).write_text(
        "".join(f"{row if isinstance(row, str) else ' '.join(map(str, row))}\n" for row in rows)
    )
    frames = [
        Frame(name, None, (START + i) * SECOND if stamped else None, camera=camera or Camera())
        for i, name in enumerate(NAMES)
    ]
    table = read_pose_table(file, TableOptions(**options))
    return [frame.pose for frame in with_poses(frames, COUNT, table, tmp_path / "seq2")]


def assert_same(found, poses):
    assert max(a.travel(b) for a, b in zip(found, poses, strict=True)) < 1e-4


def wxyz(pose):
    return np.roll(pose.values()[3:], 1)


def yaw(pose):
    return pose.rotation.as_euler("xyz")[2]


def matrix(pose):
    return np.column_stack([pose.matrix, pose.position]).ravel()


LENGTHS = {"": 1, "m": 1, "mm": 1000, "cm": 100, "km": 1e-3, "ft": 1 / 0.3048, "yards": 1.0936}
AXES = ["{}", "pos_{}", "t{}", "Position.{}", "field.pose.pose.position.{}", "{}Pos", "odom_{}"]
QUATERNIONS = ["q{}", "quat_{}", "pose.orientation.{}", "rot{}", "Q_{}", "attitude_{}"]
ANGLES = [  # a title, and its value for a yaw
    *((title, lambda a: a) for title in ("yaw", "angle", "Theta [rad]", "heading", "azi")),
    *((title, np.degrees) for title in ("yaw (°)", "angleDeg", "heading_deg", "rz_deg")),
    *((t, lambda a: (90 - np.degrees(a)) % 360) for t in ("bearing", "Compass", "heading (deg)")),
]


@st.composite
def tables(draw):
    """The lines of a file, and its poses."""
    poses = drive(draw(st.integers(0, 99)))
    style, unit = draw(st.sampled_from(AXES)), draw(st.sampled_from(list(LENGTHS)))
    suffix = unit and draw(st.sampled_from(["_{}", " ({})", "[{}]", " in {}"])).format(unit)
    columns = {
        style.format(axis) + suffix: [p.position[i] * LENGTHS[unit] for p in poses]
        for i, axis in enumerate("xyz")
    }
    if draw(st.booleans()):
        title, value = draw(st.sampled_from(ANGLES))
        columns[title] = [value(yaw(pose)) for pose in poses]
    else:
        style, parts = draw(st.sampled_from(QUATERNIONS)), draw(st.sampled_from(["wxyz", "0123"]))
        columns |= {style.format(p): [wxyz(pose)[i] for pose in poses] for i, p in enumerate(parts)}
    keys = {
        **dict.fromkeys(["file", "photo", "Bild"], NAMES),
        **dict.fromkeys(["time", "stamp"], range(START, START + COUNT)),
        "time_ms": range(1000 * START, 1000 * (START + COUNT), 1000),
        "frame": range(COUNT),
    }
    columns[key] = keys[key := draw(st.sampled_from(list(keys)))]
    columns |= draw(st.sampled_from([{}, {"speed": [1] * COUNT}, {"site": ["yard"] * COUNT}]))

    titles, separator = draw(st.permutations(list(columns))), draw(st.sampled_from(",;\t "))
    rows = [[str(columns[t][i]) for t in titles] for i in draw(st.permutations(range(COUNT)))]
    if separator == ";":
        rows = [[cell if "png" in cell else cell.replace(".", ",") for cell in row] for row in rows]
    header = draw(st.sampled_from(["", "# ", "%"])) + separator.join(titles)
    return [header, *map(separator.join, rows)], poses


def test_random_tables_never_give_other_poses_and_most_are_read(tmp_path):
    outcomes = []

    @settings(max_examples=300)
    @given(tables(), st.booleans())
    def check(table, stamped):
        outcomes.append(False)
        with suppress(VprError):
            assert_same(read(tmp_path, table[0], stamped=stamped), table[1])
            outcomes[-1] = True

    check()
    assert np.mean(outcomes) > 0.5


def cmu(pose):
    return *wxyz(pose.inverse()), *pose.position


def seasons(pose):
    return *wxyz(pose.inverse()), *pose.inverse().position


CAMBRIDGE = ["Visual Landmark Dataset V1", "ImageFile, Camera Position [X Y Z W P Q R]", ""]
EUROC_IMU = pose_of(np.zeros(3), Rotation.from_matrix([[0, 0, 1], [0, -1, 0], [1, 0, 0]]))
FORMATS = {  # each row from its number and the base's pose
    "TUM": lambda i, p: (START + i, *(p @ OPTICAL).values()),
    "TUM of a base": lambda i, p: (START + i, *p.values()),
    "TUM of a visual SLAM": lambda i, p: (START + i, *(OPTICAL.inverse() @ p @ OPTICAL).values()),
    "KITTI": lambda i, p: matrix(OPTICAL.inverse() @ p @ OPTICAL),
    "KITTI of a base": lambda i, p: matrix(p),
    "EuRoC": lambda i, p: ((START + i) * SECOND, *p.position, *wxyz(p @ EUROC_IMU), *[0] * 9),
    "Seasons": lambda i, p: (NAMES[i], *seasons(p @ OPTICAL)),
    "Seasons of a base": lambda i, p: (NAMES[i], *seasons(p)),
    "Extended CMU Seasons": lambda i, p: (NAMES[i], *cmu(p @ OPTICAL)),
    "Extended CMU Seasons of a base": lambda i, p: (NAMES[i], *cmu(p)),
    "RobotCar Seasons": lambda i, p: (NAMES[i], *matrix(p @ OPTICAL), 0, 0, 0, 1),
    "Cambridge": lambda i, p: (f"seq2/{NAMES[i]}", *p.position, *wxyz((p @ OPTICAL).inverse())),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_read_in_its_own_axes(name, tmp_path):
    for seed in range(8):
        poses = drive(seed, climb=0.03)
        rows = [FORMATS[name](*each) for each in enumerate(poses)]
        if name == "Cambridge":  # another sequence has the same file names
            rows = [*CAMBRIDGE, *((row[0].replace("q2", "q1"), 0, *row[2:]) for row in rows), *rows]
        assert_same(read(tmp_path, rows), poses)


def test_a_cameras_poses_become_those_of_its_base(tmp_path):
    mounting = Pose.planar(0.3, 0.1, np.pi) @ OPTICAL
    rows = [(START + i, *(pose @ mounting).values()) for i, pose in enumerate(drive())]
    assert_same(read(tmp_path, rows, camera=Camera(mounting=tuple(mounting.values()))), drive())


def test_units_may_have_a_row_of_their_own(tmp_path):
    rows = [
        (n, *1000 * p.position, np.degrees(yaw(p))) for n, p in zip(NAMES, drive(), strict=True)
    ]
    assert_same(read(tmp_path, ["file x y z yaw", "- mm mm mm deg", *rows]), drive())


def ned(pose):
    return pose.position[1], pose.position[0], -pose.position[2]


def ned_quaternion(pose):
    return Rotation.from_euler("z", np.pi / 2 - yaw(pose)).as_quat()


HEADERS = {
    "x y altitude_ft yaw": lambda i, p: (*p.position / [1, 1, 0.3048], yaw(p)),
    "x y z yaw yaw_deg": lambda i, p: (*p.position, yaw(p), np.degrees(yaw(p))),
    "north east down yaw": lambda i, p: (*ned(p), np.pi / 2 - yaw(p)),
    "north east down qx qy qz qw": lambda i, p: (*ned(p), *ned_quaternion(p)),
    "name qw qx qy qz tx ty tz": lambda i, p: (NAMES[i], *seasons(p @ OPTICAL)),
    "stamp.sec stamp.nanosec x y z yaw": lambda i, p: (
        START + i - 1,
        SECOND - 1,
        *p.position,
        yaw(p),
    ),
    "Recorded in CMU's hall\nx y z yaw wz": lambda i, p: (*p.position, yaw(p), 0.1),
}


@pytest.mark.parametrize("header", HEADERS)
def test_headers_of_loggers_and_data_sets(header, tmp_path):
    rows = [HEADERS[header](*each) for each in enumerate(drive())]
    assert_same(read(tmp_path, [header, *rows], stamped=True), drive())


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("north east yaw", lambda i, p: (*ned(p)[:2], np.pi / 2 - yaw(p)), "clockwise"),
        ("x y yaw", lambda i, p: (*(47 + 1e-5 * p.position[:2]), yaw(p)), "seem to be degrees"),
        ("x y angular_z", lambda i, p: (i, 0, 1), "may be part of the pose"),
        ("x_mm;y_mm;yaw", lambda i, p: (f"{i + 1},250;0;0.5",), "thousands"),
        ("frame x y", lambda i, p: (i + 3, i, 0), "its number is 3"),
        ("time x y", lambda i, p: (START + i // 2, i, 50 * (i % 2)), "back and forth"),
        ("x y unit", lambda i, p: (1000 * i, 0, "mm"), "this unit"),
    ],
)
def test_what_would_be_misread_is_refused(header, row, cause, tmp_path):
    with pytest.raises(VprError, match=cause):
        read(tmp_path, [header, *(row(*each) for each in enumerate(drive()))])


def test_hemispheres_and_rows_that_are_not_valid(tmp_path):
    rows = "lat,lat_ref,lon,lon_ref,valid", "33,South,70,W,1", "34,South,70,W,0"
    (file := tmp_path / "fixes.csv").write_text("\n".join(rows))
    table = read_pose_table(file)
    assert table.fix(table.pose(0))[:2] == pytest.approx((-33, -70)) and not table.pose(1)


def test_roll_and_pitch_are_not_dropped(tmp_path):
    angles = np.random.default_rng(0).normal(0, 0.3, (COUNT, 3))
    poses = [pose_of(np.full(3, i), Rotation.from_euler("xyz", a)) for i, a in enumerate(angles)]
    rows = [(*pose.position, *np.degrees(a)) for pose, a in zip(poses, angles, strict=True)]
    assert_same(read(tmp_path, ["x y z roll_deg pitch_deg yaw_deg", *rows]), poses)


@pytest.mark.parametrize(
    ("header", "row", "cause", "options"),
    [
        ("x y z a4", lambda p: (*p.position, yaw(p)), "'a4' may be part", {"columns": "x,y,z,yaw"}),
        ("x y z q1 q2 q3 q4", Pose.values, "real part", {"columns": "x y z qx qy qz qw"}),
        (
            "x y z rx ry rz",
            lambda p: (*p.position, 0, 0, yaw(p)),
            "needs qx",
            {"columns": "x,y,z,-,-,yaw"},
        ),
        (
            "x y z gps_x yaw",
            lambda p: (*p.position, 0, yaw(p)),
            "both be",
            {"columns": "x,y,z,-,yaw"},
        ),
        ("", lambda p: (*p.position, *wxyz(p)), "qw comes first", {"columns": "x,y,z,qw,qx,qy,qz"}),
        (
            "# pose: xyz wxyz",
            lambda p: (*p.position, *wxyz(p)),
            "a header",
            {"columns": "x,y,z,qw,qx,qy,qz"},
        ),
        (
            "x y z qx qy qz qw",
            lambda p: (p @ OPTICAL).values(),
            "optical",
            {"pose_axes": "optical"},
        ),
        (
            "# positions in mm\nx y z yaw",
            lambda p: (*1000 * p.position, yaw(p)),
            "line 1: which columns",
            {"columns": "x (mm),y (mm),z (mm),yaw"},
        ),
    ],
)
def test_what_is_ambiguous_is_refused_until_the_user_says(header, row, cause, options, tmp_path):
    rows = [header, *map(row, drive())]
    with pytest.raises(VprError, match=cause):
        read(tmp_path, rows)
    assert_same(read(tmp_path, rows, **options), drive())


def test_millimetres_without_a_unit_are_too_fast(tmp_path):
    rows = [(START + i, *1000 * pose.position[:2]) for i, pose in enumerate(drive())]
    with pytest.raises(VprError, match="would go at 1000 m/s"):
        read(tmp_path, ["time x y", *rows])


def test_a_heading_is_refused_if_the_motion_does_not_tell_its_sense(tmp_path):
    with pytest.raises(VprError, match="clockwise from north"):
        read(tmp_path, ["x y heading_deg", *((i, i, 40) for i in range(COUNT))])


def test_the_commands_take_the_columns(day, poses, tmp_path):
    (file := tmp_path / "poses.csv").write_text("a,b,c,d\n" + poses.read_text())
    build = "map", "build", day, "--out", tmp_path / "map", "--preset", "light", "--poses", file
    assert "--columns" in refusal(*build)
    assert vpr(*build, "--columns", "file,x (ft),y,yaw").splitlines()[-3:] == [
        "poses: from poses.csv (CSV, radians counterclockwise from x), in the frame 'map'",
        "route: 17.8 m long, with an extent of 17.8 x 0.0 x 0.0 m",
        "frames: 40 read, 40 kept, 0 dropped, 0 kept without a pose",
    ]
    output = vpr("map", "poses", tmp_path / "map", file, "--columns", "file,x,y,yaw")
    assert "39 places have a new pose" in output


def test_the_faulty_files_give_the_clean_poses(data):
    def frames(file):
        return list(open_source(folder / "images", SourceOptions(poses=str(file))).frames)

    folder = data / "faults" / "poses"
    clean = [frame.pose for frame in frames(folder / "clean.csv")]
    files = {*folder.glob("*.*")} - {folder / "latlonq.csv", folder / "truth_first_row_na.csv"}
    assert len(files) == 11
    for file in files:
        assert_same([frame.pose for frame in frames(file)], clean)

    first, *_, last = (frame.fix for frame in frames(folder / "latlonq.csv"))
    metres = Geod(ellps="WGS84").inv(first[1], first[0], last[1], last[0])[2]
    assert metres == pytest.approx(clean[0].separation(clean[-1])[0], rel=0.01)
    assert last.orientation == pytest.approx(clean[-1].values()[3:], abs=1e-5)


def test_real_cameras_are_upright_in_their_files(data):
    files = [data / "tum_desk" / "groundtruth.txt", *data.glob("posed/*/*.csv")]
    readings = [read_pose_table(file).reading for file in files]
    assert readings == ["TUM, optical axes"] + ["CSV, body axes"] * 6


def test_a_long_file_takes_a_few_times_its_size(tmp_path):
    row = " ".join(f"{value:.9f}" for value in drive()[0].values())
    (file := tmp_path / "tum.txt").write_text("".join(f"{START + i} {row}\n" for i in range(5000)))
    tracemalloc.start()
    trajectory = read_pose_table(file).trajectory()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(trajectory.samples) == 5000 and peak < 12 * file.stat().st_size
