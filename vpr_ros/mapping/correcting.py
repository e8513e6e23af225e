"""Give a map corrected poses, as after a SLAM run has closed its loops."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose, is_odometry_frame
from vpr_ros.common.gps import ENU
from vpr_ros.mapping.editing import editing, places_of
from vpr_ros.mapping.georeferencing import pose_by_fixes
from vpr_ros.mapping.pairing import Poses, is_trajectory, paired
from vpr_ros.maps.database import Database, Place
from vpr_ros.maps.map import Map
from vpr_ros.maps.writing import set_fix, set_frame, set_pose
from vpr_ros.sources.options import TableOptions
from vpr_ros.sources.pose_files.reading import read_pose_table
from vpr_ros.sources.pose_files.table import PoseTable

# For the places that a file leaves out: they keep their poses, or follow the corrections around.
Others = Literal["keep", "follow"]


class Correction(NamedTuple):
    places: list[Place]  # of the drives that it touches. A drive has a recording for each camera
    poses: Poses
    is_whole: bool  # none of `places` keeps an old pose


def correct_poses(
    path: str | Path,
    file: str | Path,
    recording: int | None = None,
    others: Others | None = None,
    frame_id: str = "",
    options: TableOptions | None = None,
) -> Map:
    """Recordings of which `file` has no place stay as they are. So do all descriptors."""
    table = read_pose_table(Path(file).expanduser(), options)

    def plan(database: Database) -> Correction:
        correction = _correction(database, places_of(database, recording), table, others)
        if table.projection:
            _check_fixes(correction, frame_id)
        return correction

    plan(Map(path).database)  # a mistake must not migrate the map
    with editing(path) as edit:
        if table.projection:
            _store_fixes(edit.database, plan(edit.database), table)
        else:
            _store_poses(edit.database, plan(edit.database), table, frame_id)
        edit.renew_route()
        edit.renew_points()
    return Map(path)


def _correction(
    database: Database, places: list[Place], table: PoseTable, others: Others | None
) -> Correction:
    poses = paired(places, table)
    if table.is_of_camera:  # of the first one, where a robot has several
        cameras = {p.rig: database.camera(p.camera) for p in places if p.rig == p.recording}
        for place in (place for place in places if place.id in poses):
            camera = cameras.get(place.rig) or database.camera(place.camera)
            poses[place.id] = table.of_base(poses[place.id], camera)
    rigs = {place.rig for place in places if place.id in poses}
    places = [place for place in places if place.rig in rigs]
    if not table.has_orientation:
        for place in places:
            if place.pose and place.id in poses:
                poses[place.id] = Pose(poses[place.id].position, Pose.of(place.pose).wxyz)

    left_out = [place for place in places if place.pose and place.id not in poses]
    if not left_out or others == "keep":
        return Correction(places, poses, is_whole=not left_out)
    if not (others or is_trajectory(places, table)):
        raise VprError(
            f"{table.file} has no pose for {len(left_out)} of the places, such as {left_out[0].id} "
            f"({left_out[0].name}); give --others keep or --others follow"
        )
    for rig in rigs:
        poses |= _followed([place for place in places if place.rig == rig], poses)
    return Correction(places, poses, is_whole=True)


def _followed(places: Sequence[Place], corrected: Poses) -> Poses:
    """Each of `places` that is not `corrected` moves as those before and after it do."""
    old = {place.id: Pose.of(place.pose) for place in places if place.pose}
    times = {place.id: place.id if place.stamp is None else place.stamp for place in places}
    anchors = sorted(old.keys() & corrected.keys(), key=times.__getitem__)
    if not anchors:
        return {}
    start, followed = times[anchors[0]], {}
    anchor_times = np.array([times[anchor] - start for anchor in anchors], float)
    for place in old.keys() - corrected.keys():
        between = np.interp(times[place] - start, anchor_times, np.arange(len(anchors)))
        before, after = (
            corrected[anchor] @ old[anchor].inverse() @ old[place]
            for anchor in (anchors[int(between)], anchors[int(np.ceil(between))])
        )
        followed[place] = before.moved(between % 1 * before.offset(after))
    return followed


def _store_poses(
    database: Database, correction: Correction, table: PoseTable, frame_id: str
) -> None:
    places, poses, is_whole = correction
    for place in places:
        if is_whole or place.id in poses:
            set_pose(database, place.id, poses.get(place.id))
    # A table with the places' numbers has come from the map itself, and so is in its frames.
    is_of_another_frame = is_whole and not table.has("place")
    for recording, old in {place.recording: place.frame_id for place in places}.items():
        is_superseded = not old or (is_of_another_frame and (old == ENU or is_odometry_frame(old)))
        set_frame(database, recording, frame_id or ("map" if is_superseded else old))


def _check_fixes(correction: Correction, frame_id: str) -> None:
    if frame_id not in ("", ENU):
        raise VprError(f"latitudes and longitudes give poses in '{ENU}', not in '{frame_id}'")
    if not correction.is_whole and any(place.frame_id != ENU for place in correction.places):
        raise VprError(
            f"latitudes and longitudes give poses in '{ENU}', so the other places of the "
            "recording cannot keep theirs; give a fix for each, or --others follow"
        )


def _store_fixes(database: Database, correction: Correction, table: PoseTable) -> None:
    for place in correction.places:
        set_pose(database, place.id, None)
        if place.id in correction.poses:
            fix = table.fix(correction.poses[place.id])
            if place.fix and math.isnan(fix.altitude):
                fix = fix._replace(altitude=place.fix.altitude)
            set_fix(database, place.id, fix)
    pose_by_fixes(database)
