"""Give the places of an existing map a calibration or a mounting."""

from pathlib import Path

from vpr_ros.common.camera import Camera
from vpr_ros.common.errors import VprError, blaming
from vpr_ros.common.images import size_of
from vpr_ros.mapping.editing import editing, places_of
from vpr_ros.maps.map import Map
from vpr_ros.maps.writing import set_camera


def calibrate_map(path: str | Path, camera: Camera, recording: int | None = None) -> Map:
    """For one recording or for all. What `camera` leaves open stays. Descriptors stay too."""
    if camera.uncalibrated:
        raise VprError(f"{camera.file} has a camera matrix of zeros, so it is no calibration")
    if not (camera.calibration or camera.mounting):
        raise VprError("give a calibration with --camera, a mounting with --mounting, or both")
    database = Map(path).database
    for place in places_of(database, recording):  # a mistake must not migrate the map
        with blaming(f"place {place.id}"):
            camera.for_image(size_of(database.image(place.id)))

    with editing(path) as edit:
        for place in places_of(edit.database, recording):
            completed = camera.completed_by(edit.database.camera(place.camera))
            size = size_of(edit.database.image(place.id))
            set_camera(edit.database, place.id, place.recording, size, completed)
        edit.renew_points()
    return Map(path)
