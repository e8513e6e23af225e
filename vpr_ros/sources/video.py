"""A video file."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from vpr_ros.common.errors import VprError, blaming
from vpr_ros.common.images import check_size
from vpr_ros.sources.frames import Frame, Source

# Faults are reported below, in one line.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

TEXT_CODECS = (b"ansi", b"bint", b"xbin", b"idf\0")  # with which FFmpeg draws text as pictures
# By which a whole video may fall short of its stated length, which may be that of its sound.
SLACK_FRAMES, SLACK_SECONDS = 2, 0.15


def read_video(file: Path) -> Source:
    video = cv2.VideoCapture(str(file.resolve()))
    codec = (int(video.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little")
    if not video.isOpened() or codec in TEXT_CODECS:
        hint = "; it may have been cut short" * (file.suffix.lower() in (".mp4", ".mov"))
        raise VprError(f"{file} is not a folder of images, a bag or a readable video{hint}")
    with blaming(file):
        width, height = video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        check_size(int(width), int(height))
    stated, rate = max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 0), video.get(cv2.CAP_PROP_FPS)

    def frames() -> Iterator[Frame]:
        count, seconds = 0, 0.0
        while (image := video.read()[1]) is not None:
            seconds = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(f"{file.name}#{count}", image.view, round(seconds * 1e9))
            count += 1
        # At a varying rate, the stated count is only the length times the usual rate.
        reached = max(count, seconds * rate + 1)
        if not count or stated - reached > max(SLACK_FRAMES, SLACK_SECONDS * rate):
            raise VprError(
                f"{file} was cut short or is damaged: only {count} of its {stated} frames can be "
                "read. Copy it again, or keep those frames with `ffmpeg -i IN -an OUT.mp4`"
            )

    return Source(file.name, frames(), stated or None)
