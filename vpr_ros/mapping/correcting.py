"""Give a map corrected poses, as after a SLAM run has closed its loops."""

from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose, is_odometry_frame
from vpr_ros.common.gps import ENU
from vpr_ros.mapping.editing import editing, places_of
from vpr_ros.mapping.georeferencing import pose_by_fixes
from vpr_ros.maps.database import Database, Place
from vpr_ros.maps.map import Map
from vpr_ros.maps.writing import set_fix, set_frame, set_pose
from vpr_ros.sources.pose_table import PoseTable, read_pose_table
from vpr_ros.sources.poses import name_key, poses_by_key, trajectory_of

Poses = dict[int, Pose]  # by place
# For the places that a file leaves out: they keep their poses, or follow the corrections around.
Others = Literal["keep", "follow"]


def correct_poses(
    path: str | Path,
    file: str | Path,
    recording: int | None = None,
    others: Others | None = None,
    frame_id: str = "",
) -> Map:
    """Recordings of which `file` has no place stay as they are. So do all descriptors."""
    table = read_pose_table(Path(file).expanduser())
    _corrected(places_of(Map(path).database, recording), table, others)  # or a mistake migrates it
    with editing(path) as edit:
        places = places_of(edit.database, recording)
        poses, is_whole = _corrected(places, table, others)
        changed = {place.recording for place in places if place.id in poses}
        places = [place for place in places if place.recording in changed]
        if table.projection:
            _store_fixes(edit.database, places, poses, table)
        else:
            _store_poses(edit.database, places, poses, is_whole, frame_id)
        edit.renew_route()
        edit.renew_points()
    return Map(path)


def _corrected(places: list[Place], table: PoseTable, others: Others | None) -> tuple[Poses, bool]:
    """The new poses, and whether they replace all those of their recordings."""
    poses, is_trajectory = _paired(places, table)
    if not table.has_orientation:
        for place in places:
            if place.pose and place.id in poses:
                poses[place.id] = Pose(poses[place.id].position, Pose.of(place.pose).rotation)
    changed = {place.rig for place in places if place.id in poses}
    left_out = [p for p in places if p.rig in changed and p.pose and p.id not in poses]
    if not left_out or others == "keep":
        return poses, not left_out
    if not (others or is_trajectory):
        raise VprError(
            f"{table.file} has no pose for {len(left_out)} places, such as {left_out[0].id} "
            f"({left_out[0].name}); give --others keep or --others follow"
        )
    for rig in changed:
        poses |= _followed([place for place in places if place.rig == rig and place.pose], poses)
    return poses, True


def _paired(places: list[Place], table: PoseTable) -> tuple[Poses, bool]:
    """The poses that the file has, and whether they are from a trajectory over time."""
    if "place" in table.columns:
        return _by_key(places, table, "place", lambda place: str(place.id)), False
    if "name" in table.columns:
        return _by_key(places, table, "name", lambda place: name_key(place.name)), False
    if "time" in table.columns and any(place.stamp is not None for place in places):
        return _by_time(places, table), True
    if len(table.poses) != len(places):
        raise VprError(
            f"{table.file} has {len(table.poses)} poses for {len(places)} places, and no names, "
            "times or place numbers pair them; if it is of one recording, give --recording"
        )
    return {place.id: pose for place, pose in zip(places, table.poses, strict=True)}, False


def _by_key(
    places: list[Place], table: PoseTable, column: str, key: Callable[[Place], str]
) -> Poses:
    known, owners = poses_by_key(table, column), dict[str, Place]()
    for place in places:
        if key(place) in known and (owner := owners.setdefault(key(place), place)) is not place:
            raise _ambiguous(table, f"have a {place.name}", owner, place)
    if not owners:
        raise VprError(f"the column '{column}' of {table.file} names none of the map's places")
    return {place.id: known[name] for name, place in owners.items()}


def _by_time(places: list[Place], table: PoseTable) -> Poses:
    trajectory = trajectory_of(table)
    stamped = ((p.id, trajectory.at(p.stamp)) for p in places if p.stamp is not None)
    poses = {place: pose for place, pose in stamped if pose}
    if not poses:
        raise VprError(f"the times in {table.file} do not overlap those of the map's places")
    # A simulator's clock starts anew with each recording.
    spans: dict[int, list[Place]] = {}
    for place in sorted((p for p in places if p.id in poses), key=lambda p: p.stamp or 0):
        spans.setdefault(place.rig, []).append(place)
    for earlier, later in combinations(spans.values(), 2):
        if (later[0].stamp or 0) <= (earlier[-1].stamp or 0):
            raise _ambiguous(table, "span its times", earlier[0], later[0])
    return poses


def _ambiguous(table: PoseTable, what: str, first: Place, second: Place) -> VprError:
    return VprError(
        f"{table.file}: the recordings {first.recording} and {second.recording} both {what}; "
        "choose one with --recording"
    )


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
    database: Database, places: list[Place], poses: Poses, is_whole: bool, frame_id: str
) -> None:
    for place in places:
        if is_whole or place.id in poses:
            set_pose(database, place.id, poses.get(place.id))
    for recording, old in {place.recording: place.frame_id for place in places}.items():
        is_superseded = is_whole and (old in ("", ENU) or is_odometry_frame(old))
        set_frame(database, recording, frame_id or ("map" if is_superseded else old))


def _store_fixes(database: Database, places: list[Place], poses: Poses, table: PoseTable) -> None:
    for place in places:
        set_pose(database, place.id, None)
        if place.id in poses:
            set_fix(database, place.id, table.fix(poses[place.id]))
    pose_by_fixes(database)
