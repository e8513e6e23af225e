"""Ground truth: for each query, the places that count as right. There may be none."""

import math
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.evaluation.options import TruthOptions
from vpr_ros.evaluation.traverse import Traverse
from vpr_ros.sources.folder import SUFFIXES, read_image
from vpr_ros.sources.pose_files.names import name_key
from vpr_ros.sources.tables import Row, Table, is_comment, is_number, read_matrix, read_table, split

Truth = list[Array]


def ground_truth(traverse: Traverse, options: TruthOptions) -> Truth:
    count, places = len(traverse.queries), traverse.route.places
    if options.truth and options.radius:
        raise VprError("give either a truth file or a radius, not both")
    if options.truth:
        return _from_file(Path(options.truth).expanduser(), traverse)
    if options.radius:
        return _from_poses(traverse, options.radius, math.radians(options.heading))
    if count != places and "tolerance" not in options.model_fields_set:
        raise VprError(
            f"{count} queries and {places} places may not pair by index; give --truth or --radius, "
            "or --tolerance if they do"
        )
    reach = options.tolerance
    return [np.arange(max(i - reach, 0), min(i + reach + 1, places)) for i in range(count)]


def _from_poses(traverse: Traverse, radius: float, angle: float) -> Truth:
    posed = {
        p.id: Pose.of(p.pose) for p in (traverse.map.places() if traverse.map else []) if p.pose
    }
    if not posed:
        raise VprError("a radius needs the poses of the reference; give --poses")
    ids, tree = np.array(list(posed)), KDTree([pose.position for pose in posed.values()])
    truth = []
    for query in traverse.queries:
        if not (pose := query.pose):
            raise VprError(f"the query {query.name} has no pose; give --query-poses")
        near = ids[tree.query_ball_point(pose.position, radius, return_sorted=True)]
        truth.append(
            near[[angle >= math.pi or pose.separation(posed[i])[1] <= angle for i in near]]
        )
    return truth


def _from_file(file: Path, traverse: Traverse) -> Truth:
    shape = len(traverse.queries), traverse.route.places
    if file.suffix.lower() in SUFFIXES:
        matrix = (grey := read_image(file).max(2)) > grey.max() // 2
    elif file.suffix.lower() != ".npy" and read_table(file).width == 2:
        return _from_pairs(file, traverse)
    else:
        matrix = read_matrix(file) > 0
    if matrix.shape != shape:
        raise VprError(
            f"{file} is {matrix.shape}, but there are {shape[0]} queries and {shape[1]} places"
        )
    return [np.flatnonzero(row) for row in matrix]


def _from_pairs(file: Path, traverse: Traverse) -> Truth:
    table = read_table(file)
    query, place = _query_and_place_columns(table)
    queries = {name_key(q.name): i for i, q in enumerate(traverse.queries)}
    places = {name_key(p.name): p.id for p in (traverse.map.places() if traverse.map else [])}
    truth: list[list[int]] = [[] for _ in traverse.queries]
    for row in table:
        index = _index(row, query, queries, len(truth))
        truth[index].append(_index(row, place, places, traverse.route.places))
    return [np.unique(np.array(right, int)) for right in truth]


def _query_and_place_columns(table: Table) -> tuple[int, int]:
    for line in table.above:
        titles = split(line.text.lstrip("# ").lower(), table.delimiter)[:2]
        is_query = [title.startswith("q") or "quer" in title for title in titles]
        if is_query not in ([True, False], [False, True]):
            continue
        for below in table.above[table.above.index(line) + 1 :]:
            if not is_comment(below):
                raise VprError(f"{table.file}, line {below.number}: expected a query and a place")
        return (0, 1) if is_query[0] else (1, 0)
    return 0, 1


def _index(row: Row, column: int, by_name: dict[str, int], count: int) -> int:
    """A number counts from 0; anything else is a file name."""
    cell = row.cells[column]
    index = row.number(column) if is_number(cell) else by_name.get(name_key(cell), -1)
    if index != int(index) or not 0 <= index < count:
        raise VprError(f"{row.where}: '{cell}' is neither an image's name nor 0 to {count - 1}")
    return int(index)
