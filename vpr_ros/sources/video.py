"""A video file."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import cv2

from vpr_ros.common.errors import VprError, blaming
from vpr_ros.common.images import check_size
from vpr_ros.sources.frames import Frame, Source

# Faults are reported below, in one line.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def read_video(file: Path) -> Source:
    video = cv2.VideoCapture(str(file.resolve()))
    if not video.isOpened():
        raise VprError(f"{file} is not a folder of images, a bag or a readable video")
    with blaming(file):
        width, height = video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        check_size(int(width), int(height))

    def frames() -> Iterator[Frame]:
        for index in count():
            more, image = video.read()
            if not more:
                return
            stamp = round(video.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
            yield Frame(f"{file.name}#{index}", image.view, stamp)

    return Source(file.name, frames(), int(video.get(cv2.CAP_PROP_FRAME_COUNT)) or None)
