"""The demo: a map, the real nodes, and a second pass played into the camera topic."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from vpr_ros.common import drawing
from vpr_ros.common.arrays import Array, evenly
from vpr_ros.maps.map import Map
from vpr_ros.nodes.runner import ros
from vpr_ros.sources.export import write_folder
from vpr_ros.sources.folder import read_folder
from vpr_ros.sources.street import Street

STEP, PLACES = 1.5, 100  # metres between places, and how many


class Route(NamedTuple):
    reference: Path
    query: Path
    truth: Array | None  # the place of each query


def synthetic_route(folder: Path) -> Route:
    """By day, then at dusk, 0.7 m to the left and at a pace that changes."""
    shutil.rmtree(folder, ignore_errors=True)
    street, pace = Street(STEP * PLACES), 1.4 + 0.6 * np.sin(np.arange(68) / 6)
    truth = np.cumsum(pace)
    day = write_folder(street.drive(STEP * np.arange(PLACES)), folder / "day")
    return Route(
        day, write_folder(street.drive(STEP * truth, 0.7, dusk=True), folder / "dusk"), truth
    )


def real_route(reference: Path, query: Path) -> Route:
    count = len(read_folder(query))
    return Route(
        reference, query, np.arange(count) if count == len(read_folder(reference)) else None
    )


def play(map: Map, query: Path) -> Iterator[Any]:
    """The PlaceMatch of each frame, as it arrives."""
    with ros():
        from vpr_ros.nodes.client import private_graph

        with private_graph({"map": str(map.path), "bag": str(query), "lossless": True}) as client:
            for _ in read_folder(query):
                yield client.next_match()


def draw(file: Path, map: Map, query: Path, matches: list[Any]) -> None:
    frames, panels = read_folder(query), []
    for index in np.resize(evenly(len(matches), 6), 6):
        match, image = matches[index], frames[index].load()
        state, colour = drawing.state(match.accepted, match.tracking)
        caption = f"frame {index} | place {match.place}: {state}, confidence {match.confidence:.2f}"
        place = map.image(match.place) if match.place >= 0 else 0 * image
        panels.append(drawing.side_by_side(image, place, caption, colour))
    cv2.imwrite(str(file), np.hstack([np.vstack(panels[:3]), np.vstack(panels[3:])]))
