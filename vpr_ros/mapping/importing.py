"""Read a source into a map as one recording for each camera: all of it, or nothing."""

import logging
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.common.images import KEYFRAME_SIDE, fit_within, thumbnail
from vpr_ros.common.parallel import ordered_map
from vpr_ros.common.progress import progress
from vpr_ros.mapping.recording import Drive, encode_all
from vpr_ros.maps.database import UNFINISHED, Database
from vpr_ros.maps.writing import discard_unfinished
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.standstills import Standstills

BATCH = 32  # places in one transaction. A running graph cannot read the map during a long one

log = logging.getLogger(__name__)


def import_source(database: Database, source: Source, workers: int) -> None:
    """Doing it again, as after a kill, adds nothing."""
    if source.origin.fault:
        raise VprError(f"{source.name}: {source.origin.fault}")
    if source.origin.warning:
        log.warning("warning: %s: %s", source.name, source.origin.warning)
    try:
        drive = _read(database, source, workers)
        if not len(drive):
            raise VprError(f"{source.name} has no frame with anything in it")
        if (copy := drive.earlier_copy()) is not None:
            log.warning("%s is in the map already, as recording %d", source.name, copy)
        else:
            with database.transaction():
                database.delete(UNFINISHED)
    finally:
        with suppress(VprError):  # on a full disk, the next writer does it
            discard_unfinished(database)


def _read(database: Database, source: Source, workers: int) -> Drive:
    with database.transaction():
        drive = Drive(database, source.name, source.frame_id)
        database.put(UNFINISHED, len(database))
    standstills = Standstills(source.name, source.origin)
    frames = iter(progress(ordered_map(_encoded, source.frames, workers), "reading", source.count))
    while batch := list(islice(frames, BATCH)):
        with database.transaction():
            for frame, picture, images in batch:
                standstills.add(frame, picture)
                drive.add(frame, images)
    standstills.check()
    return drive


def _encoded(frame: Frame) -> tuple[Frame, Array, list[bytes | None]]:
    """With its thumbnail, and the image of each camera."""
    image = fit_within(frame.load(), KEYFRAME_SIDE)
    return frame, thumbnail(image), encode_all(replace(frame, load=image.view))
