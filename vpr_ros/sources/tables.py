"""Tables of numbers and names, as programs write them and as spreadsheets save them."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError

MAX_BYTES = 256 * 2**20
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Row:
    where: str  # file and line
    cells: list[str]
    blanks: int = 0  # empty cells at its end, which are not among `cells`

    def text(self, column: int) -> str:
        """A cell that holds a number, with a decimal point."""
        cell = self.cells[column]
        if not is_number(cell):
            raise VprError(f"{self.where}: '{cell}' in column {column + 1} is not a number")
        return cell.replace(",", ".")

    def padded(self, width: int) -> "Row":
        return Row(self.where, self.cells + [""] * (width - len(self.cells)))

    def number(self, column: int) -> float:
        return float(self.text(column))


@dataclass(frozen=True)
class Table:
    header: list[str]  # in lower case; empty if there is none
    rows: list[Row]


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and math.isfinite(float(cell.replace(",", ".")))


def read_table(file: Path, ragged: bool = False) -> Table:
    """Data starts at the first line that looks like the last; above it are titles and a header."""
    lines = [(n, line) for n, line in enumerate(text_lines(file), 1) if line.strip(' \t,;"')]
    content = [line for _, line in lines if not line.lstrip(' "').startswith("#")]
    if not content:
        raise VprError(f"{file} is empty")
    delimiter = _delimiter(content[len(content) // 2 :][:50])
    rows = [_row(f"{file}, line {n}", line, delimiter) for n, line in lines]
    data = [row for row in rows if not row.cells[0].startswith("#")]
    typical = data[len(data) // 2] if len(data) > 4 else data[-1]
    start = next((i for i, row in enumerate(data) if _is_data(row, typical, ragged)), None)
    if start is None:
        raise VprError(f"{typical.where}: expected a row of data")
    first, data = data[start], data[start:]
    width = len(first.cells if ragged else typical.cells)
    longest = max(len(row.cells) for row in data)
    if not ragged and all(len(row.cells) + row.blanks >= longest for row in data):
        data, width = [row.padded(longest) for row in data], longest
    for row in data:
        if len(row.cells) != width and not ragged:
            raise VprError(f"{row.where}: {len(row.cells)} values, where other rows have {width}")
    above = [" \n".join(row.cells).lstrip("# \n").split(" \n") for row in rows[: rows.index(first)]]
    header = next((cells for cells in reversed(above) if len(cells) >= width), [])
    return Table([cell.lower() for cell in header], data)


def text_lines(file: Path) -> list[str]:
    if file.stat().st_size > MAX_BYTES:
        raise VprError(f"{file} is larger than {MAX_BYTES:,} bytes")
    text = from_bytes(
        file.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if text is None or "\0" in str(text):
        raise VprError(f"{file} is not a text file; save it as CSV or plain text")
    return str(text).lstrip("\ufeff").replace("\u2212", "-").replace("\xa0", " ").splitlines()


def _delimiter(lines: list[str]) -> str:
    """A comma may be a decimal sign, so it comes late."""
    common = (mark for mark in ";\t," if 2 * sum(mark in line for line in lines) > len(lines))
    return next(common, " ")


def _row(where: str, line: str, delimiter: str) -> Row:
    if delimiter == " ":
        line = line.replace("\t", " ")
    try:
        fields = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        fields = [line[:80]]
    cells = [cell.strip() for cell in fields]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return Row(where, cells, blanks=len(fields) - len(cells))


def _is_data(row: Row, typical: Row, ragged: bool) -> bool:
    def values(cells: list[str]) -> int:
        return sum(is_number(c) or bool(re.search(r"\w\.[a-zA-Z]{3,4}$", c)) for c in cells)

    if ragged:
        return values(row.cells) == len(row.cells)
    return 2 * values(row.cells) > values(typical.cells)


def read_matrix(file: Path) -> Array:
    """Two dimensions of finite numbers, from .npy or text."""
    if file.suffix.lower() != ".npy":
        rows = read_table(file).rows
        return np.array([[row.number(i) for i in range(len(row.cells))] for row in rows])
    try:
        matrix = np.load(file, mmap_mode="r", allow_pickle=False).astype(float)
    except (ValueError, EOFError, TypeError):
        raise VprError(f"{file} is not a plain array of numbers; nothing is unpickled") from None
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise VprError(f"{file} must be a matrix of finite numbers; its shape is {matrix.shape}")
    return np.asarray(matrix)
