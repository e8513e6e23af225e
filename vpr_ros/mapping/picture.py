"""A picture of a map, from above."""

from itertools import groupby
from pathlib import Path

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from vpr_ros.common.arrays import evenly
from vpr_ros.common.errors import unknown
from vpr_ros.common.files import atomically
from vpr_ros.mapping.layout import driven_edges, layout, revisit_edges
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import Route

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
MAX_EDGES = 20_000  # of each kind. More would not show
NUMBERED_PLACES = 25
MAX_LEGEND = 10  # recordings. Colours repeat beyond that
MAX_TEXT = 40  # characters of a label


def draw_map(map: Map, file: Path) -> None:
    """The file's suffix gives its format."""
    if (suffix := file.suffix.lower().lstrip(".")) not in FORMATS:
        raise unknown("picture format", suffix, FORMATS)
    (frame_id, places, points), route = layout(map), Route.of(map)
    points = points[:, :2]
    figure = Figure(figsize=(10, 8), layout="constrained")
    axes = figure.subplots()
    axes.add_collection(LineCollection(list(points[driven_edges(route, MAX_EDGES)]), color="0.7"))
    if len(revisits := revisit_edges(route, MAX_EDGES)):
        lines = list(points[revisits])
        axes.add_collection(LineCollection(lines, color="magenta", lw=0.6, label="same location"))
    for index, (recording, members) in enumerate(groupby(places, lambda place: place.recording)):
        name = f"recording {recording}" if index < MAX_LEGEND else None
        axes.plot(*points[[place.id for place in members]].T, ".", label=name)

    for index in evenly(len(places), NUMBERED_PLACES):
        number = places[index].id
        axes.annotate(str(number), points[number], (3, 3), textcoords="offset points", size=7)
    for place, label, radius in map.database.labels():
        if place < len(map):
            x, y = points[place]
            axes.text(x, y, label[:MAX_TEXT], va="top", weight="bold", parse_math=False)
            axes.add_patch(Circle(points[place], radius, color="gold", alpha=0.3))

    has_poses = any(place.pose for place in places)
    axes.set_xlabel(f"metres in '{frame_id}'" if has_poses else "no poses", parse_math=False)
    axes.set_title(f"{map.path.name}: {len(places)} places", parse_math=False)
    axes.set_aspect("equal", adjustable="datalim")
    figure.legend(loc="outside right upper")
    with atomically(file) as path:
        figure.savefig(path, format=suffix, dpi=120)
