"""Tables of numbers and names, as programs write them and as spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.sources.folder import SUFFIXES

MAX_BYTES = 256 * 2**20
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# What programs and people put where they have no value.
MISSING = re.compile(r"#?n/?a|-?nan|-?inf|null|none|-+|\?+|#[a-z/0]+[!?]", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    text: str


@dataclass(frozen=True)
class Row:
    file: Path
    line: int
    cells: list[str]

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    def text(self, column: int) -> str:
        """A cell that holds a number, with a decimal point."""
        cell = self.cells[column]
        if not is_number(cell):
            hint = "; leave a row's cells empty if it has no pose" * bool(MISSING.fullmatch(cell))
            raise VprError(f"{self.where}: '{cell}' in column {column + 1} is not a number{hint}")
        return cell.replace(",", ".")

    def number(self, column: int) -> float:
        return float(self.text(column))


@dataclass(frozen=True)
class Table:
    """Lines are split when they are read. As cells, they would take ten times the memory."""

    file: Path
    above: list[Line]  # titles, comments and the header
    lines: list[Line]
    delimiter: str
    width: int

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Row]:
        return map(self.row, range(len(self)))

    def row(self, index: int) -> Row:
        line = self.lines[index]
        return Row(self.file, line.number, split(line.text, self.delimiter)[: self.width])

    def first_rows(self, count: int) -> list[Row]:
        return list(islice(self, count))


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and math.isfinite(float(cell.replace(",", ".")))


def is_image_name(cell: str) -> bool:
    return cell.lower().endswith(tuple(SUFFIXES))


def read_table(file: Path) -> Table:
    """Data starts at the first line that looks like the others. Above it are titles or a header."""
    lines = [Line(n, text) for n, text in enumerate(text_lines(file), 1) if text.strip(' \t,;"')]
    content = [line for line in lines if not is_comment(line)]
    if not content:
        raise VprError(f"{file} is empty")
    delimiter = _delimiter(content[len(content) // 2 :][:50])
    typical = content[len(content) // 2] if len(content) > 4 else content[-1]
    start = _first_data(content, _filled(split(typical.text, delimiter)), delimiter)
    if start is None:
        raise VprError(f"{file}, line {typical.number}: expected a row of numbers")
    data = content[start:]
    above = lines[: lines.index(data[0])]
    return Table(file, above, data, delimiter, _width(file, data, typical, delimiter))


def text_lines(file: Path) -> list[str]:
    if file.stat().st_size > MAX_BYTES:
        raise VprError(f"{file} is larger than {MAX_BYTES:,} bytes")
    match = from_bytes(
        file.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise VprError(f"{file} is not a text file; save it as CSV or plain text")
    return text.lstrip("\ufeff").replace("\u2212", "-").replace("\xa0", " ").splitlines()


def is_comment(line: Line) -> bool:
    """A spreadsheet's #N/A is not one."""
    text = line.text.lstrip(' "')
    return text.startswith("#") and not MISSING.fullmatch(re.split(r'[\s,;"]', text)[0])


def split(text: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        text = text.replace("\t", " ")
    try:
        cells = next(csv.reader([text.strip(" ")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        cells = [text[:80]]
    return [cell.strip() for cell in cells]


def _delimiter(lines: list[Line]) -> str:
    """A comma may be a decimal sign, so it comes late."""
    common = (mark for mark in ";\t|," if 2 * sum(mark in line.text for line in lines) > len(lines))
    return next(common, " ")


def _filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    count = len(cells)
    while count > 1 and not cells[count - 1]:
        count -= 1
    return cells[:count]


def _first_data(lines: list[Line], typical: list[str], delimiter: str) -> int | None:
    def cells(index: int) -> list[str]:
        return _filled(split(lines[index].text, delimiter))

    needed = sum(map(_is_value, typical)) / 2
    rows = (i for i in range(len(lines)) if sum(map(_is_value, cells(i))) > needed)
    start = next(rows, None)
    while start and _is_spoilt_data(cells(start - 1), len(typical)):
        start -= 1
    return start


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_image_name(cell)


def _is_spoilt_data(cells: list[str], width: int) -> bool:
    """A header has no values, and a title is not as wide as the table."""
    if not "".join(cells).strip("-"):  # a rule, or a row of units that has none
        return False
    is_missing = [not cell or bool(MISSING.fullmatch(cell)) for cell in cells]
    is_value = list(map(_is_value, cells))
    return all(map(max, is_missing, is_value)) or (len(cells) == width and any(is_value))


def _width(file: Path, data: list[Line], typical: Line, delimiter: str) -> int:
    """Each row must have a cell, if only an empty one, wherever another has a value."""
    counts = np.empty((len(data), 2), int)
    for index, line in enumerate(data):
        cells = split(line.text, delimiter)
        counts[index] = len(_filled(cells)), len(cells)
    filled, all_cells = counts.T
    if all_cells.min() >= filled.max():
        return int(filled.max())
    usual = len(_filled(split(typical.text, delimiter)))
    odd = int(np.argmax(filled != usual))
    raise VprError(
        f"{file}, line {data[odd].number}: {filled[odd]} values, where other rows have {usual}"
    )


def read_matrix(file: Path) -> Array:
    """Two dimensions of finite numbers, from .npy or text."""
    if file.suffix.lower() != ".npy":
        table = read_table(file)
        rows = ([row.number(column) for column in range(table.width)] for row in table)
        return np.fromiter(rows, np.dtype((float, (table.width,))), len(table))
    try:
        matrix = np.load(file, mmap_mode="r", allow_pickle=False).astype(float)
    except (ValueError, EOFError, TypeError):
        raise VprError(f"{file} is not a plain array of numbers; nothing is unpickled") from None
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise VprError(f"{file} must be a matrix of finite numbers; its shape is {matrix.shape}")
    return np.asarray(matrix)
