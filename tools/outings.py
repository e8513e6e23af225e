"""The maps and drives that the adaptive matcher's confidence is fitted to.

`office_loop`, `geotagged` and the sets with poses in six degrees of freedom are kept out.
"""

import importlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.sources.folder import image_files

Files = list[Path]
OFFICE_EDGES = ("0-1", "1-2", "2-3", "3-4", "4-5", "5-6", "6-0")
BOOTS = 100  # images of an outing, at each of which the robot is also switched on
BOOT_FRAMES = 2  # the second shows that the robot is parked
STRETCH = 20  # frames that the robot drives on the map, and then off it
DOCK_SIZES, DOCK_STRANGERS = (1, 2, 4, 8), 25  # places, and images from elsewhere


@dataclass
class Outing:
    """A map, the Q images that a robot sees, and the orders in which it sees them."""

    site: str
    kind: str
    mapped: Files
    driven: Files
    error: Array  # (Q, places) in steps
    drives: dict[str, Array]
    moved: float = 0  # how far the robot's view is warped


def all_outings(shared: Path) -> Iterator[Outing]:
    sys.path.append(str(shared / "tools"))
    judge = importlib.import_module("drives")

    def files(*folders: str) -> Files:
        return [file for folder in folders for file in image_files(shared / "data" / folder)]

    passes = {
        "gardens_point": (files("gardens_point/day_left"), files("gardens_point/night_right")),
        "corridor": (files("corridor/ref"), files("corridor/query")),
        "stromovka": (files("stromovka/summer"), files("stromovka/winter")),
        "nordland": (files("nordland/summer"), files("nordland/winter")),
    }
    for seed, (site, (first, second)) in enumerate(passes.items(), start=10):
        yield from two_passes(judge, site, "two passes", first, second, seed)
        window = slice(400, 650) if site == "nordland" else slice(None)
        yield from two_passes(judge, site, "swapped", second[window], first[window], seed + 10)

    (day, night), (corridor, _), (park, snow), (summer, winter) = passes.values()
    ring, campus = files("ring_road/images"), files("campus_poses")
    office = files(*(f"office_floor/edges/{edge}" for edge in OFFICE_EDGES))
    parts = [  # of one site, in one light, which share no view
        ("ring_road", ring[30:125], ring[135:220]),
        ("office_floor", office, files("office_floor/elsewhere")),
        ("campus_poses", campus[:30], campus[38:62]),
        ("corridor", corridor[:50], corridor[62:]),
        ("gardens_point", day[:95], day[110:]),
        ("gardens_point", night[:95], night[110:]),
        ("stromovka", park[:45], park[55:]),
        ("stromovka", snow[:45], snow[55:]),
        ("nordland", summer[300:500], summer[510:650]),
        ("nordland", winter[100:235], winter[280:400]),
    ]
    for site, one, other in parts:
        yield strangers(site, one, other)
        yield strangers(site, other, one)
    for site, one, other in parts[:5]:
        yield from docks(site, one, other)
        yield same_light(site, one, stride=2, moved=0.1)
        yield same_light(site, one, stride=3, moved=0)
    yield same_light("stromovka", park, stride=2, moved=0)
    for (site, mapped, _), (_, _, foreign) in zip(parts, parts[3:] + parts[:3], strict=True):
        yield replace(strangers(site, mapped, foreign), kind="another site")
    for site, one, other in parts[:5]:
        yield leaving(site, "leaving", one[::2], one[1::2], other, moved=0.1)
    for site, one, other in parts[:3]:
        yield leaving(site, "leaving the night", day[:40] + one, night[:40], other)
    for site, one, other in parts[:3]:
        yield leaving(site, "leaving the winter", park[:40] + other, snow[:40], one)


def two_passes(
    judge: ModuleType, site: str, kind: str, mapped: Files, driven: Files, seed: int
) -> Iterator[Outing]:
    """The drives of drives.py. Each of its maps also gets jumps, and boots."""
    position, rng = judge.positions(mapped), np.random.default_rng(seed)
    cuts = judge.cut_drives(len(driven), rng)
    jumps = next(cut.driven for cut in cuts if cut.name == "kidnap")
    for places in {cut.mapped.tobytes(): cut.mapped for cut in cuts}.values():
        drives = {cut.name: cut.driven for cut in cuts if np.array_equal(cut.mapped, places)}
        if "slow" in drives:
            drives["slow with jumps"] = jumps
        if "slow" not in drives:
            drives |= boots(len(driven))
        error = np.abs(position[:, None] - position[places]).astype(np.float16)
        yield Outing(site, kind, [mapped[i] for i in places], driven, error, drives)


def strangers(site: str, mapped: Files, driven: Files) -> Outing:
    """The drives of strangers.py."""
    order = np.arange(len(driven))
    drives = {"forwards": order, "backwards": order[::-1], "parking": order[::7].repeat(6)}
    error = np.full((len(driven), len(mapped)), np.inf, np.float16)
    return Outing(site, "strangers", mapped, driven, error, drives | boots(len(driven)))


def leaving(
    site: str, kind: str, mapped: Files, known: Files, unknown: Files, moved: float = 0
) -> Outing:
    """The robot sees the first places of the map as `known`, and then goes on into `unknown`."""
    steps = np.abs(np.arange(len(known))[:, None] - np.arange(len(mapped)))
    error = np.vstack([steps, np.full((len(unknown), len(mapped)), np.inf)]).astype(np.float16)
    on_map, off_map = np.arange(len(known)), np.arange(len(known), len(error))
    stretches = np.array_split(off_map, 1 + len(unknown) // STRETCH)
    drives = {f"to {each[0]}": np.concatenate([on_map[:STRETCH], each]) for each in stretches}
    return Outing(site, kind, mapped, known + unknown, error, drives, moved)


def same_light(site: str, files: Files, stride: int, moved: float) -> Outing:
    """One pass is the map, and its frames in between are the queries."""
    mapped, driven = np.arange(0, len(files), stride), np.arange(1, len(files) - 1, stride)
    order = np.arange(len(driven))
    drives = {"steady": order, "kidnap": np.concatenate(np.array_split(order, 3)[::-1])}
    error = (np.abs(driven[:, None] - mapped) / stride).astype(np.float16)
    pictures = files[::stride], [files[i] for i in driven]
    return Outing(site, "same light", *pictures, error, drives | boots(len(driven)), moved)


def docks(site: str, files: Files, elsewhere: Files) -> Iterator[Outing]:
    """Maps of a few places. The robot boots at them, or in another part of the site."""
    for size in DOCK_SIZES:
        mapped, near = files[size : 3 * size : 2], files[size + 1 : 3 * size : 2]
        others = elsewhere[:: 1 + len(elsewhere) // DOCK_STRANGERS]
        steps = np.abs(np.arange(size)[:, None] - np.arange(size))
        error = np.vstack([steps, np.full((len(others), size), np.inf)]).astype(np.float16)
        drives = {f"boot {i}": np.full(BOOT_FRAMES, i) for i in range(len(error))}
        drives["passing by"] = np.arange(size, len(error))
        yield Outing(site, "dock", mapped, near + others, error, drives)


def boots(count: int) -> dict[str, Array]:
    return {f"boot {i}": np.full(BOOT_FRAMES, i) for i in range(0, count, 1 + count // BOOTS)}
