"""From what the user names to groups of examples."""

from collections.abc import Callable, Sequence
from pathlib import Path

from vpr_ros.common.errors import VprError
from vpr_ros.maps.database import FILE
from vpr_ros.settings import Compute
from vpr_ros.sources.folder import image_files
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.geotagged import is_msls
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions, Spacing
from vpr_ros.training.examples import REACH, Example, Group
from vpr_ros.training.routes import route_examples

GEOTAG_UNIT = 10.0  # metres, so that the same place is within the usual 10, and another beyond 25
ALL_IMAGES = SourceOptions(subtask="none")  # the subtasks of MSLS are for evaluation


def read_groups(
    paths: Sequence[Path], scratch: Path, compute: Compute, report: Callable[[str], None]
) -> list[Group]:
    """Folders of a route, bags and videos are further recordings of the first map, if any.

    The examples may load their images from the folder `scratch`.
    """
    found = [each for path in paths for each in _read(path)]
    groups = [each for each in found if isinstance(each, list)]
    maps = [each for each in found if isinstance(each, Path)]
    routes = [each for each in found if isinstance(each, Source)]
    if maps or routes:
        first = maps[0] if maps else None
        groups.append(route_examples(first, routes, scratch / "0", compute, report))
    for number, map in enumerate(maps[1:], start=1):
        groups.append(route_examples(map, [], scratch / str(number), compute, report))
    return groups


def _read(path: Path) -> list[Path | Source | Group]:
    """Maps, routes, and pictures that say themselves where they were taken."""
    if (path / FILE).is_file():
        return [path]
    if not path.is_dir() or is_msls(path) or image_files(path) or (path / "metadata.yaml").exists():
        source = open_source(path, ALL_IMAGES, Spacing())
        if source.frame_id == "utm":
            return [[_geotagged(frame) for frame in source.frames]]
        return [source]
    folders = sorted(sub for sub in path.iterdir() if sub.is_dir() and not sub.name.startswith("."))
    if not folders:
        raise VprError(f"no images in {path}")
    if not all(is_msls(folder) or image_files(folder) for folder in folders):
        return [each for folder in folders for each in _read(folder)]  # cities, or splits
    parts = [list(open_source(folder, ALL_IMAGES).frames) for folder in folders]
    if parts[0][0].pose:  # a database and its queries
        return [[_geotagged(frame) for part in parts for frame in part]]
    return [[Example(f.load, (2 * REACH * i, 0)) for i, part in enumerate(parts) for f in part]]


def _geotagged(frame: Frame) -> Example:
    if not frame.pose:
        raise VprError(f"{frame.name} has no geotag, unlike the other images")
    east, north, _ = frame.pose.position / GEOTAG_UNIT
    return Example(frame.load, (east, north), frame.pose.turn[2])
