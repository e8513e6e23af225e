"""Read where a bag's robot was, and check that it is that robot's pose."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from vpr_ros.common.geometry import SECOND, is_odometry_frame
from vpr_ros.sources.bags.bag import Bag
from vpr_ros.sources.bags.clocks import Clock, Timing, choose_clock
from vpr_ros.sources.bags.topics import Topics
from vpr_ros.sources.frames import PoseOrigin
from vpr_ros.sources.jumps import jumps_back_and_forth
from vpr_ros.sources.messages import Message, stamp_of
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.tracks import Tracks
from vpr_ros.sources.trajectory import Trajectory
from vpr_ros.sources.transforms import STATIC_SUFFIX

# Words in the name of a frame. One such as camera_init is fixed, although it names a sensor.
ON_THE_ROBOT = {"cam", "camera", "optical", "base", "link", "laser", "lidar", "imu", "sensor"}
FIXED = {"map", "odom", "world", "init", "origin"}
LEVER_ARM = [5.0, 0.0, 0.0]  # metres to a point at which a jump in a correction's rotation shows

COMPARED_STEPS = 100  # of a pose topic, with those of the odometry
MIN_STEP, MAX_STEP_ERROR = 0.1, 0.5  # metres, and a share of the step


class BagPoses(NamedTuple):
    tracks: Tracks  # by the moments of `clock`
    clock: Clock
    origin: PoseOrigin
    is_camera_stuck: bool  # its stamps never change


def read_poses(bag: Bag, topics: Topics, options: SourceOptions) -> BagPoses:
    reading = Reading(bag, topics, options, Clock())
    camera = reading.timings.pop(topics.image)
    _follow_camera(reading.tracks, reading.camera_frame, topics.image)
    clock = choose_clock(camera, reading.busiest_timing(), reading.corrections(), options.clock)
    options = options.model_copy(update={"base_frame": reading.tracks.base_frame})
    if clock.changes_stamps:
        reading = Reading(bag, topics, options, clock)
    tracks = reading.tracks

    tracks.transforms.hold_corrections(until=reading.latest)
    warnings = [topics.warning]
    if not options.pose_topic and _is_relative(tracks, reading.camera_frame):
        tracks.poses.samples.clear()
        warnings.append(f"{topics.pose} is in a frame on the robot; --pose-topic takes it anyway")
    fault = _two_publishers(tracks, topics) or _contradiction(tracks, topics)
    if _jumps(tracks.odometry):
        tracks.odometry.samples.clear()
    is_settled = options.pose_topic or tracks.frame_id == tracks.map_frame
    warnings = [] if is_settled else [*warnings, tracks.fallback_warning()]
    if tracks.frame_id or tracks.fixes.samples:
        warnings.append(clock.warning)
    origin = PoseOrigin(
        _origin(tracks, topics),
        warning="; ".join(filter(None, warnings)),
        fault=fault or clock.fault,
    )
    return BagPoses(tracks, clock, origin, camera.is_stuck())


class Reading:
    """One pass through a bag."""

    def __init__(self, bag: Bag, topics: Topics, options: SourceOptions, clock: Clock) -> None:
        self.topics, self.clock, self.tracks = topics, clock, Tracks(options)
        self.timings: dict[str, Timing] = defaultdict(Timing)  # by topic, or by TF frame
        self.camera_frame, self.latest = "", 0
        static = topics.tf and topics.tf + STATIC_SUFFIX
        wanted = {topics.image, topics.odometry, topics.pose, topics.fix, topics.tf, static}
        for topic, arrival, message in bag.read(wanted):
            if topic in (topics.tf, static):
                for transform in message.transforms if topic == topics.tf else ():
                    self._restamp(transform, f"tf {transform.child_frame_id.lstrip('/')}", arrival)
                self.tracks.transforms.add(message, static=topic == static)
            else:
                self._restamp(message, topic, arrival)
                self._add(topic, message)

    def busiest_timing(self) -> Timing | None:
        """Among the sources that move with the robot."""
        names = [self.topics.pose]
        if not self.tracks.options.pose_topic:
            names += [self.topics.odometry]
            names += [f"tf {frame}" for frame in self._links() if not is_odometry_frame(frame)]
        timings = self._timings(names) or self._timings([self.topics.fix])
        return max(timings, key=lambda timing: len(timing.stamps), default=None)

    def corrections(self) -> list[Timing]:
        links = [] if self.tracks.options.pose_topic else self._links()
        return self._timings([f"tf {frame}" for frame in links if is_odometry_frame(frame)])

    def _links(self) -> list[str]:
        return self.tracks.transforms.ancestry(self.tracks.base_frame)

    def _timings(self, names: list[str]) -> list[Timing]:
        return [self.timings[name] for name in names if name in self.timings]

    def _restamp(self, message: Message, name: str, arrival: int) -> None:
        self.timings[name].add(arrival, stamp := stamp_of(message))
        moment = self.clock.moment(arrival, stamp)
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(moment, SECOND)
        self.latest = max(self.latest, moment)

    def _add(self, topic: str, message: Message) -> None:
        if topic == self.topics.image:
            self.camera_frame = message.header.frame_id.lstrip("/")
        if topic == self.topics.odometry:
            self.tracks.add_odometry(message)
        if topic == self.topics.pose:
            self.tracks.add_pose(message)
        if topic == self.topics.fix:
            self.tracks.fixes.add(message)


def _follow_camera(tracks: Tracks, camera_frame: str, camera_topic: str) -> None:
    """Where robots share a TF topic, ours may be robot2/base_link and another one base_link."""
    base, above = tracks.base_frame, tracks.transforms.ancestry(camera_frame)
    if base in above:
        return
    prefixes = (name.lstrip("/").partition("/")[0] for name in (camera_frame, camera_topic))
    likely = [frame for frame in above if frame.endswith(base)] + [f"{p}/{base}" for p in prefixes]
    tracks.base_frame = next((f for f in likely if f in tracks.transforms.frames()), base)


def _is_relative(tracks: Tracks, camera_frame: str) -> bool:
    """Whether the pose topic is in a frame on the robot, and so is of something that it sees."""
    if not tracks.poses.samples:
        return False
    frame = tracks.poses.samples[-1].frame_id
    words = set(re.findall("[a-z]+", frame.lower()))
    is_named_so = (frame == camera_frame or words & ON_THE_ROBOT) and not words & FIXED
    return bool(is_named_so) or tracks.base_frame in tracks.transforms.ancestry(frame)


def _origin(tracks: Tracks, topics: Topics) -> str:
    frame_id, trajectory = tracks.source()
    if not frame_id:
        return ""
    if not trajectory:
        return f"TF on {topics.tf}, from '{frame_id}' to '{tracks.base_frame}'"
    return topics.pose if trajectory is tracks.poses else f"the odometry on {topics.odometry}"


def _two_publishers(tracks: Tracks, topics: Topics) -> str:
    _, trajectory = tracks.source()
    links = tracks.transforms.moving
    chain = [frame for frame in tracks.transforms.ancestry(tracks.base_frame) if frame in links]
    in_tf = (_jumps(links[frame], is_correction=is_odometry_frame(frame)) for frame in chain)
    if not (_jumps(trajectory) if trajectory else any(in_tf)):
        return ""
    return (
        f"the pose from {_origin(tracks, topics)} jumps back and forth, as if two robots or two "
        "nodes published it. Give this robot's own with --pose-topic or --poses"
    )


def _jumps(trajectory: Trajectory, is_correction: bool = False) -> bool:
    if not trajectory.samples:
        return False
    values = np.array([sample.values for sample in trajectory.samples])
    positions = values[:, :3]
    if is_correction:
        positions = positions + Rotation.from_quat(values[:, 3:]).apply(LEVER_ARM)
    stamps = np.array([sample.stamp for sample in trajectory.samples], float)
    return jumps_back_and_forth(positions, stamps / SECOND)


def _contradiction(tracks: Tracks, topics: Topics) -> str:
    """A pose topic that nobody asked for must move as the odometry does."""
    if tracks.options.pose_topic or tracks.source().trajectory is not tracks.poses:
        return ""
    samples = tracks.poses.samples
    stamps = [sample.stamp for sample in samples[:: 1 + len(samples) // COMPARED_STEPS]]
    errors = []
    for start, end in pairwise(stamps):
        poses = [track.at(t) for track in (tracks.poses, tracks.odometry) for t in (start, end)]
        match poses:
            case [a, b, c, d] if a and b and c and d and (driven := c.travel(d)) >= MIN_STEP:
                errors.append(abs(a.travel(b) - driven) / driven)
    if not errors or np.median(errors) <= MAX_STEP_ERROR:
        return ""
    return (
        f"{topics.pose} does not move as {topics.odometry} does, so it may be the pose of "
        "something else. Give the robot's own with --pose-topic"
    )
