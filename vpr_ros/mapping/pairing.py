"""Pair the rows of a file of poses with the places of a map."""

from collections.abc import Callable
from itertools import combinations

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.maps.database import Place
from vpr_ros.sources.pose_files.names import RowsByName, name_key
from vpr_ros.sources.pose_files.table import PoseTable

Poses = dict[int, Pose]  # by place


def is_trajectory(places: list[Place], table: PoseTable) -> bool:
    """Whether the rows pair by time."""
    has_stamps = any(place.stamp is not None for place in places)
    return has_stamps and table.has("time") and not (table.has("place") or table.has("name"))


def paired(places: list[Place], table: PoseTable) -> Poses:
    """For those of `places` that the table has a pose for."""
    if table.has("place"):
        _check_names(places, table)
        return _by_key(places, table, "place", lambda place: str(place.id))
    if table.has("name"):
        return _by_key(places, table, "name", lambda place: place.name)
    if is_trajectory(places, table):
        return _by_time(places, table)
    if len(table) != len(places):
        raise VprError(
            f"{table.file} has {len(table)} poses for {len(places)} places, and no names, "
            "times or place numbers pair them. Removed places do not count, and --recording "
            "chooses one recording"
        )
    rows = zip(places, table.rows.in_order(), strict=True)
    return {place.id: pose for place, row in rows if (pose := table.pose(row))}


def _check_names(places: list[Place], table: PoseTable) -> None:
    """A map that was built from an export has that export's names, and other numbers."""
    names = {str(place.id): name_key(place.name) for place in places}
    known_names = set(names.values())
    columns = map(table.rows.cells, ("place", "name")) if table.has("name") else ()
    for row, (number, name) in enumerate(zip(*columns, strict=True)):
        if name_key(name) in known_names and names.get(number, name_key(name)) != name_key(name):
            raise VprError(
                f"{table.where(row)}: place {number} is not {name}; delete the wrong column"
            )


def _by_key(
    places: list[Place], table: PoseTable, column: str, key: Callable[[Place], str]
) -> Poses:
    rows, owners = RowsByName(table, column), dict[int, Place]()
    for place in places:
        row = rows.find(key(place))
        if row is not None and (owner := owners.setdefault(row, place)) is not place:
            raise _ambiguous(table, f"have a {place.name}", owner, place)
    if not owners:
        raise VprError(f"the column '{column}' of {table.file} names none of the map's places")
    return {place.id: pose for row, place in owners.items() if (pose := table.pose(row))}


def _by_time(places: list[Place], table: PoseTable) -> Poses:
    trajectory = table.trajectory()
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
