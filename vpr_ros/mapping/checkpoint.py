"""How far the describing of a map's places has got, so that it can resume after a kill."""

import json
from pathlib import Path
from typing import NamedTuple

from vpr_ros.maps.arrays import Records

FILE = "progress.json"


class Progress(NamedTuple):
    described: int  # places that are in the arrays
    records: Records
    origins: dict[str, str]  # of each technique, which may know it only from fitting


class Checkpoint:
    def __init__(self, folder: Path, job: str) -> None:
        """Progress on another `job` is of no use."""
        self.file, self.job = folder / FILE, job

    def load(self) -> Progress | None:
        try:
            job, *progress = json.loads(self.file.read_text())
            if job == self.job:
                return Progress(*progress)
        except (FileNotFoundError, ValueError):  # none was written, or none whole
            pass
        self.discard()
        return None

    def save(self, progress: Progress) -> None:
        self.file.write_text(json.dumps([self.job, *progress]))

    def discard(self) -> None:
        self.file.unlink(missing_ok=True)
