"""Read where a bag's robot was, and check that it is that robot's pose."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vpr_ros.common.geometry import SECOND
from vpr_ros.sources.bags.bag import Bag
from vpr_ros.sources.bags.clocks import Clock, Timing, choose_clock
from vpr_ros.sources.bags.topics import Topics
from vpr_ros.sources.frames import PoseOrigin
from vpr_ros.sources.messages import Message, stamp_of
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.tracks import Tracks
from vpr_ros.sources.trajectory import Trajectory
from vpr_ros.sources.transforms import STATIC_SUFFIX

ON_THE_ROBOT = ("cam", "optical", "base_", "_link", "laser", "lidar", "imu", "sensor")  # in a frame
FIXED = ("map", "odom", "world", "init")  # in a frame's name, as in camera_init

# Two publishers of one pose make it jump back and forth, further and faster than noise does.
JUMP_METRES, JUMP_SPEED = 0.3, 2.0
MIN_REVERSALS, MIN_REVERSAL_SHARE = 5, 0.05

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
    busiest = max(reading.pose_timings(), key=lambda each: len(each.stamps), default=None)
    clock = choose_clock(camera, busiest, options.clock)
    if type(clock).moment is not Clock.moment:
        reading = Reading(bag, topics, options, clock)
    tracks = reading.tracks

    _follow_camera(tracks, reading.camera_frame)
    tracks.transforms.hold_corrections(until=reading.latest)
    if not options.pose_topic and _is_relative(tracks, reading.camera_frame):
        tracks.poses.samples.clear()
    fault = _two_publishers(tracks, topics) or _contradiction(tracks, topics)
    if _jumps_back_and_forth(tracks.odometry):
        tracks.odometry.samples.clear()
    has_poses = bool(tracks.frame_id or tracks.fixes.samples)
    warnings = topics.warning or tracks.fallback_warning(), clock.warning * has_poses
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

    def pose_timings(self) -> list[Timing]:
        """Of the sources that move with the robot."""
        chain = self.tracks.transforms.ancestry(self.tracks.base_frame)
        if self.tracks.options.pose_topic:
            names = [self.topics.pose]
        else:
            names = [f"tf {frame}" for frame in chain] + [self.topics.odometry, self.topics.pose]
        timings = [self.timings[name] for name in names if name in self.timings]
        return timings or [self.timings[t] for t in [self.topics.fix] if t in self.timings]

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


def _follow_camera(tracks: Tracks, camera_frame: str) -> None:
    """Where robots share a TF topic, ours may be robot2/base_link and another one base_link."""
    above = tracks.transforms.ancestry(camera_frame)
    if tracks.base_frame not in above:
        prefixed = (frame for frame in above if frame.endswith(tracks.base_frame))
        tracks.base_frame = next(prefixed, tracks.base_frame)


def _is_relative(tracks: Tracks, camera_frame: str) -> bool:
    """Whether the pose topic is in a frame on the robot, and so is of something that it sees."""
    frame = tracks.poses.samples[-1].frame_id if tracks.poses.samples else ""
    if frame == camera_frame or tracks.base_frame in tracks.transforms.ancestry(frame):
        return True
    name = frame.lower()
    return any(word in name for word in ON_THE_ROBOT) and not any(word in name for word in FIXED)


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
    chain = [links[f] for f in tracks.transforms.ancestry(tracks.base_frame) if f in links]
    if not any(map(_jumps_back_and_forth, [trajectory] if trajectory else chain)):
        return ""
    return (
        f"the pose from {_origin(tracks, topics)} jumps back and forth, as if two robots or two "
        "nodes published it. Give this robot's own with --pose-topic or --poses"
    )


def _jumps_back_and_forth(trajectory: Trajectory) -> bool:
    if len(samples := trajectory.samples) <= MIN_REVERSALS:
        return False
    steps = np.diff([sample.values[:3] for sample in samples], axis=0)
    seconds = np.array([after.stamp - before.stamp for before, after in pairwise(samples)], float)
    least = np.maximum(JUMP_METRES, JUMP_SPEED * seconds / SECOND)
    jumps = steps[np.linalg.norm(steps, axis=1) > least]
    reversals = ((jumps[:-1] * jumps[1:]).sum(axis=1) < 0).sum()
    return bool(reversals >= max(MIN_REVERSALS, MIN_REVERSAL_SHARE * len(samples)))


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
