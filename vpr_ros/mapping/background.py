"""Describe a map's new places in a process of its own, which outlives the recorder."""

import subprocess
import sys
from pathlib import Path

from vpr_ros.maps import locks

LOG = "update.log"


def describe_new_places(folder: Path, config: str) -> None:
    """The caller has let go of the map. `config` is a file of technique settings, or empty."""
    vpr = [sys.executable, str(Path(sys.argv[0]).with_name("vpr"))]  # beside each node's program
    update = [
        "map",
        "update",
        "--new-places",
        str(folder),
        *(["--config", config] if config else []),
    ]
    with (folder / LOG).open("w") as log, locks.indexing(folder) as lock:
        subprocess.Popen(
            [*vpr, *update],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            pass_fds=[lock],
        )
