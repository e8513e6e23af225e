"""Give poses to the recordings that have nothing but GPS fixes."""

from vpr_ros.common.gps import ENU, Fix, Projection
from vpr_ros.maps.database import ORIGIN, Database, Place
from vpr_ros.maps.writing import set_frame, set_pose


def pose_by_fixes(database: Database) -> None:
    """Call it within a transaction."""
    query = "SELECT recording FROM places GROUP BY recording HAVING count(fix) AND NOT count(pose)"
    for (recording,) in database.execute(query):
        rows = database.execute("SELECT id FROM places WHERE recording = ? ORDER BY id", recording)
        _pose_recording(database, [database.place(place) for (place,) in rows])


def _pose_recording(database: Database, places: list[Place]) -> None:
    fixes = {place.id: place.fix for place in places if place.fix}
    if database.get(ORIGIN) is None:
        database.put(ORIGIN, next(iter(fixes.values()))[:3])
    poses = Projection(Fix(*database.get(ORIGIN))).poses(list(fixes.values()))
    for place, pose in zip(fixes, poses, strict=True):
        set_pose(database, place, pose)
    set_frame(database, places[0].recording, ENU)
