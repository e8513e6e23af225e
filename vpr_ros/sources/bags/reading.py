"""The frames of one camera in a bag."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import blaming
from vpr_ros.sources import messages
from vpr_ros.sources.bags.bag import Bag
from vpr_ros.sources.bags.poses import read_poses
from vpr_ros.sources.bags.topics import choose_topics
from vpr_ros.sources.cameras import Cameras
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.messages import Message
from vpr_ros.sources.options import SourceOptions

log = logging.getLogger(__name__)


def read_camera(bag: Bag, options: SourceOptions) -> Source:
    topics = choose_topics(bag, options)
    tracks, clock, origin, is_camera_stuck = read_poses(bag, topics, options)
    on_base = options.model_copy(update={"base_frame": tracks.base_frame})
    cameras = Cameras(options, on_base, topics.image, tracks.transforms)

    def frames() -> Iterator[Frame]:
        for _, _, first in islice(bag.read([topics.info]), 1):  # it may come after some images
            cameras.add_info(first)
        numbers, warnings = count(), {""}
        for topic, arrival, message in bag.read([topics.image, topics.info]):
            if topic == topics.info:
                cameras.add_info(message)
                continue
            name, stamp = f"{topic}#{next(numbers)}", messages.stamp_of(message)
            moment = clock.moment(arrival, stamp)
            camera = cameras.at(message.header.frame_id, moment, messages.image_size(message))
            if cameras.warning not in warnings:
                warnings.add(cameras.warning)
                log.warning("warning: %s: %s", bag.path.name, cameras.warning)
            load = partial(_decode, f"{bag.path}, {name}", message)
            frame = tracks.annotate(Frame(name, load, moment, camera=camera, moment=moment))
            yield replace(frame, stamp=arrival if is_camera_stuck else stamp or arrival)

    return Source(
        bag.path.name,
        frames(),
        count=bag.counts[topics.image],
        frame_id=tracks.frame_id,
        has_odometry=bool(tracks.odometry.samples),
        origin=origin,
    )


def _decode(name: str, message: Message) -> Array:
    with blaming(name):
        return messages.decode_image(message)
