"""Read a source into a map as one recording for each camera: all of it, or nothing."""

import logging
from contextlib import suppress
from itertools import islice

from vpr_ros.common.errors import VprError
from vpr_ros.common.parallel import ordered_map
from vpr_ros.common.progress import progress
from vpr_ros.mapping.recording import Drive, encode_all
from vpr_ros.maps.database import UNFINISHED, Database
from vpr_ros.maps.writing import discard_unfinished
from vpr_ros.sources.frames import Source

BATCH = 32  # places in one transaction. A running graph cannot read the map during a long one

log = logging.getLogger(__name__)


def import_source(database: Database, source: Source, workers: int) -> None:
    """Doing it again, as after a kill, adds nothing."""
    if source.pose_warning:
        log.warning("warning: %s: %s", source.name, source.pose_warning)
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
    encoded = ordered_map(lambda f: (f, encode_all(f)), source.frames, workers)
    frames = iter(progress(encoded, "reading", source.count))
    while batch := list(islice(frames, BATCH)):
        with database.transaction():
            for frame, images in batch:
                drive.add(frame, images)
    return drive
