"""The options with which a command takes only some of a map's places."""

import re
from collections.abc import Sequence
from itertools import groupby

import click

from vpr_ros.cli.options import F
from vpr_ros.common.errors import VprError
from vpr_ros.mapping.recording import check_number
from vpr_ros.maps.database import Place
from vpr_ros.maps.map import Map

RANGE = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12}))?")
MAX_SHOWN_RANGES = 10


def selecting_places(command: F) -> F:
    places = click.option(
        "--places",
        multiple=True,
        callback=lambda _, __, values: ",".join(values),
        help="Such as 20-49,60; both ends count.",
    )
    recording = click.option(
        "--recording",
        type=int,
        multiple=True,
        callback=_only_one,
        help="As `vpr map info` numbers them.",
    )
    return places(recording(command))


def _only_one(_: click.Context, __: click.Parameter, values: tuple[int, ...]) -> int | None:
    """Or all but the last would be ignored, and their pictures stay."""
    if len(values) > 1:
        raise VprError("give one --recording at a time")
    return values[0] if values else None


def chosen_places(map: Map, ranges: str, recording: int | None) -> list[Place]:
    """By their numbers, without those that were removed. With no option, that is all."""
    places = map.database.places(0, len(map.database))
    if recording is not None and recording not in {place.recording for place in places}:
        raise VprError(f"the map has no recording {recording}; `vpr map info` lists them")
    if ranges:
        places = [places[number] for number in sorted(_numbers(map, ranges))]
    return [p for p in places if not p.removed and recording in (None, p.recording)]


def as_ranges(numbers: Sequence[int]) -> str:
    """Ascending numbers, as --places takes them."""
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in run] for _, run in groups]
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ",".join(texts[:MAX_SHOWN_RANGES] + ["..."] * (len(texts) > MAX_SHOWN_RANGES))


def _numbers(map: Map, ranges: str) -> set[int]:
    numbers: set[int] = set()
    tidied = re.sub(r"\s*[-\u2013]\s*", "-", ranges)  # an editor may have made a dash of the hyphen
    for text in tidied.replace(",", " ").split() or [ranges]:
        found = RANGE.fullmatch(text)
        if not found or (first := int(found[1])) > (last := int(found[2] or found[1])):
            raise VprError(f"'{text}' is neither a place nor a range such as 20-49")
        check_number(map.database, last)
        numbers.update(range(first, last + 1))
    return numbers
