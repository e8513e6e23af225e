"""Whole commands, each in a process of its own, as a user waits for them."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from vpr_ros.benchmarks.inputs import Inputs
from vpr_ros.benchmarks.timing import Row, times
from vpr_ros.common.errors import VprError
from vpr_ros.maps.map import Map

EDITED = "10-19"  # the places that are exported, and then removed


def on_images(inputs: Inputs) -> Iterator[Row]:
    """Each is set against the plainest command that describes as many images."""
    folder = Path(mkdtemp(dir=inputs.scratch))
    map, bag, results = folder / "map", folder / "bag", folder / "results.csv"
    device = "--device", inputs.compute.device
    yield Row("vpr --help", _seconds("--help"), "s")

    building = _seconds("map", "build", inputs.reference, "--out", map, *device)
    yield Row("vpr map build", building, "s")
    yield Row("vpr bag", _seconds("bag", inputs.reference, "--out", bag), "s")
    of_a_bag = _seconds("map", "build", bag, "--out", folder / "of_a_bag", *device)
    yield Row("vpr map build, of that bag", of_a_bag, "s", "of the folder", building)

    localising = _seconds("localize", map, inputs.query, "--out", results, *device)
    yield Row("vpr localize", localising, "s")
    evaluating = _seconds("eval", map, inputs.query, "--report", folder / "report.html", *device)
    yield Row("vpr eval, with a report", evaluating, "s", "vpr localize", localising)
    loops = _seconds("loops", inputs.reference, "--out", results, *device)
    yield Row("vpr loops", loops, "s", "vpr map build", building)

    passes = inputs.reference, inputs.query
    training = _seconds("train", *passes, "--out", folder / "head.safetensors", *device)
    yield Row("vpr train", training, "s", "building and localising", building + localising)


def on_maps(inputs: Inputs) -> Iterator[Row]:
    """Each is set against itself on the smallest map."""
    smallest: dict[str, tuple[str, float]] = {}
    for size in inputs.sizes:
        map = Map(inputs.map_to_change(size))
        places = f"{len(map):,} places"
        commands = _map_commands(len(map), Path(mkdtemp(dir=inputs.scratch)))
        _seconds("map", "poses", map.path, *commands["poses"])  # surveys the generated places
        for name, options in commands.items():
            seconds = _seconds("map", name, map.path, *options)
            baseline = smallest.setdefault(name, (places, seconds))
            yield Row(f"vpr map {name}, {places}", seconds, "s", *baseline)


def _map_commands(places: int, folder: Path) -> dict[str, list[object]]:
    """By name, with what follows the map."""
    poses = folder / "poses.csv"
    poses.write_text("place,x,y,yaw\n" + "".join(f"{i},{i},0,0\n" for i in range(places)))
    return {
        "info": [],
        "label": [0, "dock"],
        "poses": [poses],
        "list": [],
        "draw": ["--out", folder / "map.png"],
        "export": ["--places", EDITED, "--out", folder / "export"],
        "remove": ["--places", EDITED, "--yes"],
    }


def _seconds(*arguments: object) -> float:
    command = [sys.executable, shutil.which(sys.argv[0]) or sys.argv[0], *map(str, arguments)]
    run = partial(subprocess.run, command, check=True, capture_output=True, text=True)
    try:
        return float(times(run, 1)[0] / 1000)
    except subprocess.CalledProcessError as error:
        raise VprError(f"{error} {error.stderr.strip()}") from None
