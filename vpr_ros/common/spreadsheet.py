"""CSV files that are safe to open in a spreadsheet."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from vpr_ros.common.gps import Fix

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
FIX = ("latitude", "longitude", "altitude")

Cells = dict[str, object]


def open_csv(file: Path) -> TextIO:
    return file.open("w", newline="", encoding="utf-8", errors="replace")


def write_rows(
    stream: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, object]]
) -> None:
    """Cells that a row lacks stay empty."""
    writer = csv.DictWriter(stream, columns)
    writer.writeheader()
    for row in rows:
        writer.writerow({name: _as_text(v) if isinstance(v, str) else v for name, v in row.items()})


def pose_cells(values: Sequence[float] | None) -> Cells:
    """To a micrometre."""
    return {name: round(value, 6) for name, value in zip(POSE, values or (), strict=False)}


def fix_cells(fix: Fix | None) -> Cells:
    """To a tenth of a millimetre."""
    values = zip(FIX, fix[:3] if fix else (), (9, 9, 4), strict=False)
    return {name: round(value, digits) for name, value, digits in values if math.isfinite(value)}


def _as_text(text: str) -> str:
    """A spreadsheet would take these for formulas."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r")
    return f"'{text}" if is_formula else text
