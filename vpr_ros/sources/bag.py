"""Bags of ROS 1 and ROS 2, read without either."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, islice
from pathlib import Path

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError, blaming, unknown
from vpr_ros.sources import messages
from vpr_ros.sources.cameras import Cameras, info_topics
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.messages import Message, topics_around
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.tracks import Tracks
from vpr_ros.sources.transforms import STATIC_SUFFIX

RECOVERY = {
    True: "run `rosbag reindex` on a copy",
    False: "run `mcap recover` or `sqlite3 FILE .recover` on its data, then `ros2 bag reindex`",
}

log = logging.getLogger(__name__)


def type_store(distribution: Stores) -> Typestore:
    store = get_typestore(distribution)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", messages.TF))
    return store


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.ros1 = path.is_file() and path.suffix.lower() in (".bag", ".active")
        store = type_store(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        self.deserialize = store.deserialize_ros1 if self.ros1 else store.deserialize_cdr
        with self._reader() as reader:
            self.topics = {name: info for name, info in reader.topics.items() if info.msgcount}

    def named(self, kinds: Collection[str]) -> list[str]:
        return sorted(name for name, info in self.topics.items() if info.msgtype in kinds)

    def choose(self, kinds: Collection[str], wanted: str, role: str) -> list[str]:
        """The topic that was asked for, or else all of these kinds."""
        topics = self.named(kinds)
        chosen = [topic for topic in topics if topic.lstrip("/") == wanted.lstrip("/")]
        if wanted and not chosen:
            raise VprError(f"{self.path}: {unknown(f'{role} topic', wanted, topics)}")
        return chosen or topics

    def read(self, topics: Collection[str]) -> Iterator[tuple[str, int, Message]]:
        with self._reader() as reader:
            if connections := [c for c in reader.connections if c.topic in topics]:
                for connection, received, data in reader.messages(connections):
                    yield connection.topic, received, self.deserialize(data, connection.msgtype)

    @contextmanager
    def _reader(self) -> Iterator[rosbag1.Reader | rosbag2.Reader]:
        try:
            with (rosbag1.Reader if self.ros1 else rosbag2.Reader)(self.path) as reader:
                yield reader
        except Exception as error:  # each storage format and codec fails in its own way
            raise VprError(
                f"cannot read the bag {self.path} ({error}). If it was cut short, "
                + RECOVERY[self.ros1]
            ) from None


def read_bag(path: Path, options: SourceOptions) -> Source:
    bag = Bag(path)
    topics = bag.choose((messages.RAW, messages.COMPRESSED), options.topic, "image")
    if len(topics) != 1:
        several = f"several image topics; choose one with --topic: {', '.join(topics)}"
        raise VprError(f"{path} has {several if topics else 'no images'}")
    tracks = _read_tracks(bag, options, topics[0])

    cameras = Cameras(options, options, topics[0], tracks.transforms)
    infos = [] if options.camera else _info_topics(bag, options.info_topic, topics[0])[:1]

    def frames() -> Iterator[Frame]:
        for _, _, first in islice(bag.read(infos), 1):  # it may come after the first images
            cameras.add_info(first)
        numbers, warnings = count(), {""}
        for topic, received, message in bag.read([*topics, *infos]):
            if topic in infos:
                cameras.add_info(message)
                continue
            name, stamp = f"{topic}#{next(numbers)}", messages.stamp_of(message) or received
            camera = cameras.at(message.header.frame_id, stamp, messages.image_size(message))
            if cameras.warning not in warnings:
                warnings.add(cameras.warning)
                log.warning("warning: %s: %s", path.name, cameras.warning)
            load = partial(_decode, f"{path}, {name}", message)
            yield tracks.annotate(Frame(name, load, stamp, camera=camera))

    return Source(
        path.name,
        frames(),
        count=bag.topics[topics[0]].msgcount,
        frame_id=tracks.frame_id,
        has_odometry=bool(tracks.odometry.samples),
        pose_warning=_pose_warning(bag, tracks, topics[0]),
    )


def _decode(name: str, message: Message) -> Array:
    with blaming(name):
        return messages.decode_image(message)


def _read_tracks(bag: Bag, options: SourceOptions, camera: str) -> Tracks:
    """A topic that was not asked for is used if it is the only one of its kind."""
    tracks = Tracks(options)
    odometry = bag.choose([messages.ODOMETRY], options.odom_topic, "odometry")
    if len(odometry) > 1:
        odometry = [topic for topic in topics_around("odom", camera) if topic in odometry][:1]
    kinds = messages.POSES if options.pose_topic else messages.POSES[:2]
    poses = bag.choose(kinds, options.pose_topic, "pose")
    roles = {
        tracks.add_odometry: odometry,
        tracks.add_pose: [t for t in poses if options.pose_topic or not _is_command(t)],
        tracks.fixes.add: bag.named([messages.FIX]),
    }
    readers: list[tuple[str, Callable[[Message], None]]] = [
        (topic, add) for add, topics in roles.items() if len(topics) == 1 for topic in topics
    ]
    if len(tf := _tf_topics(bag, options.tf_topic, camera)) == 1:
        readers.append((tf[0], partial(tracks.transforms.add, static=False)))
        readers.append((tf[0] + STATIC_SUFFIX, partial(tracks.transforms.add, static=True)))
    for topic, _, message in bag.read(dict(readers)):
        for add in (add for name, add in readers if name == topic):
            add(message)
    return tracks


def _info_topics(bag: Bag, wanted: str, camera: str) -> list[str]:
    """Only one beside the images will do: any other may be that of a camera that was left out."""
    if wanted:
        return bag.choose([messages.CAMERA_INFO], wanted, "CameraInfo")
    named = {f"/{topic.lstrip('/')}": topic for topic in bag.named([messages.CAMERA_INFO])}
    return [named[topic] for topic in info_topics(camera) if topic in named]


def _tf_topics(bag: Bag, wanted: str, camera: str) -> list[str]:
    """The TF topic of the robot that carries `camera`, or all of them if that is not clear."""
    named = bag.named([messages.TF])
    moving = [topic for topic in named if not topic.endswith(STATIC_SUFFIX)]
    topics = moving or [topic.removesuffix(STATIC_SUFFIX) for topic in named]
    for name in [wanted] if wanted else topics_around("tf", camera):
        for topic in topics:
            if topic.lstrip("/") == name.lstrip("/"):
                return [topic]
    if wanted:
        raise VprError(f"{bag.path}: {unknown('TF topic', wanted, topics)}")
    return topics


def _pose_warning(bag: Bag, tracks: Tracks, camera: str) -> str:
    tf = _tf_topics(bag, tracks.options.tf_topic, camera)
    if len(tf) > 1 and not tracks.options.pose_topic:
        return f"TF is not used, as it has several topics; choose with --tf-topic: {', '.join(tf)}"
    return tracks.fallback_warning()


def _is_command(topic: str) -> bool:
    return "goal" in topic or "initial" in topic
