"""Loops as CSV."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vpr_ros.common.files import atomically
from vpr_ros.common.spreadsheet import POSE, Cells, open_csv, write_rows
from vpr_ros.localizer.csv_file import estimate_cells
from vpr_ros.mapping.loops.finder import Loop

UPPER_TRIANGLE = np.triu_indices(6)
COVARIANCE = [f"cov_{row}{column}" for row, column in zip(*UPPER_TRIANGLE, strict=True)]
COLUMNS = (
    *("frame", "earlier", "confidence", "stamp", "earlier_stamp", "name", "earlier_name"),
    *(*POSE, "sigma_m", "sigma_deg", *COVARIANCE),
)


def write_loops(file: Path, loops: Iterable[Loop]) -> None:
    with atomically(file) as path, open_csv(path) as stream:
        write_rows(stream, COLUMNS, map(_row, loops))


def _row(loop: Loop) -> Cells:
    frame, earlier, confidence, relative = loop
    row: Cells = {"frame": frame.id, "stamp": frame.stamp, "name": frame.name}
    row |= {"earlier": earlier.id, "earlier_stamp": earlier.stamp, "earlier_name": earlier.name}
    if relative:
        row |= zip(COVARIANCE, relative.covariance[UPPER_TRIANGLE].tolist(), strict=True)
    return row | {"confidence": round(confidence, 5)} | estimate_cells(relative)
