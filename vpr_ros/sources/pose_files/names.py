"""Find the row of a table that has an image's name, however it is spelt."""

import unicodedata
from collections import defaultdict
from pathlib import PureWindowsPath

import numpy as np

from vpr_ros.common.errors import VprError
from vpr_ros.sources.folder import SUFFIXES
from vpr_ros.sources.pose_files.table import PoseTable


def name_key(name: str) -> str:
    """What two spellings of one image's name share. An apostrophe keeps it text in a CSV."""
    path = _path(name)
    return (path.stem if path.suffix in SUFFIXES else path.name).removeprefix("'")


class RowsByName:
    def __init__(self, table: PoseTable, quantity: str = "name") -> None:
        self.table, self.names = table, table.rows.cells(quantity)
        self.rows: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(self.names):
            self.rows[name_key(name)].append(row)

    def find(self, path: str) -> int | None:
        """Among rows with the same file name, the one whose folders are those of `path`."""
        rows = self.rows.get(name_key(path))
        if not rows:
            return None
        shared = [_shared_folders(path, self.names[row]) for row in rows]
        first, *others = (
            row for row, count in zip(rows, shared, strict=True) if count == max(shared)
        )
        values = self.table.values
        for row in others:
            if not np.array_equal(values[row], values[first], equal_nan=True):
                raise VprError(f"{self.table.where(row)}: a second pose for {path}")
        return first


def _path(name: str) -> PureWindowsPath:
    """It takes both kinds of slash."""
    return PureWindowsPath(unicodedata.normalize("NFC", name).lower())


def _shared_folders(first: str, second: str) -> int:
    """From the file upwards."""
    pairs = list(zip(*(_path(name).parent.parts[::-1] for name in (first, second)), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))
