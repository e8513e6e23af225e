"""Give the places of an existing map a calibration or a mounting."""

from collections.abc import Iterable
from pathlib import Path

from vpr_ros.common.camera import Camera
from vpr_ros.common.errors import VprError, blaming
from vpr_ros.common.images import size_of
from vpr_ros.mapping.points import add_points
from vpr_ros.mapping.publishing import publish_appended
from vpr_ros.maps import locks, points
from vpr_ros.maps.arrays import ArrayWriter
from vpr_ros.maps.database import Database, Place
from vpr_ros.maps.map import Map, index_folder
from vpr_ros.maps.writing import opened_for_writing, set_camera
from vpr_ros.settings import cores


def calibrate_map(path: str | Path, camera: Camera, recording: int | None = None) -> Map:
    """For one recording or for all. What `camera` leaves open stays. Descriptors stay too."""
    if camera.uncalibrated:
        raise VprError(f"{camera.file} has a camera matrix of zeros, so it is no calibration")
    if not (camera.calibration or camera.mounting):
        raise VprError("give a calibration with --camera, a mounting with --mounting, or both")
    map = Map(path)
    for place in _places(map.database, recording):  # a mistake must not migrate the map
        with blaming(f"place {place.id}"):
            camera.for_image(size_of(map.database.image(place.id)))

    with opened_for_writing(map.path) as database, locks.indexing(map.path):
        map = Map(path)  # now that no other writer can change it
        with database.transaction():
            _set_cameras(database, _places(database, recording), camera)
        folder = index_folder(map.path, map.manifest)
        writer = ArrayWriter(folder, map.manifest["arrays"])
        writer.start_anew(points.GROUP, map.revision + 1)
        add_points(database, writer, range(len(map)), cores())
        publish_appended(database, writer, len(map))
        writer.remove_unrecorded()
    return Map(path)


def _places(database: Database, recording: int | None) -> list[Place]:
    places = [p for p in database.places(0, len(database)) if recording in (None, p.recording)]
    if not places:
        raise VprError(f"the map has no recording {recording}; `vpr map info` lists them")
    return places


def _set_cameras(database: Database, places: Iterable[Place], given: Camera) -> None:
    for place in places:
        camera = given.completed_by(database.camera(place.camera))
        set_camera(database, place.id, place.recording, size_of(database.image(place.id)), camera)
