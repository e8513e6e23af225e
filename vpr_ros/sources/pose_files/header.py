"""The titles of a table's columns: from its header, or from the format that its width shows."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from vpr_ros.common.errors import VprError
from vpr_ros.sources.pose_files.titles import is_unit, understand
from vpr_ros.sources.tables import Line, Table, is_comment, is_number, split

Format = Literal["CSV", "TUM", "KITTI", "EuRoC", "Seasons", "RobotCar", "Cambridge", "COLMAP"]

SKIP = "-"  # as a title, for a column to leave out
REMEDY = "name each column in a header or with --columns, as in 'file,x (mm),y (mm),-,yaw (deg)'"
SAMPLED_ROWS = 100
MAX_QUATERNION_ERROR = 0.05  # in its length. Files may have as few as two decimals

MATRIX = "r11 r12 r13 x r21 r22 r23 y r31 r32 r33 z"
TUM = "time x y z qx qy qz qw"
HEADERLESS: dict[tuple[bool, int], tuple[Format, str]] = {  # by whether a name comes first, width
    (True, 3): ("CSV", "name x y"),
    (True, 4): ("CSV", "name x y yaw"),
    (True, 8): ("CSV", "name x y z qx qy qz qw"),
    (True, 17): ("RobotCar", f"name {MATRIX}" + f" {SKIP}" * 4),
    (False, 2): ("CSV", "x y"),
    (False, 7): ("CSV", "x y z qx qy qz qw"),
    (False, 8): ("TUM", TUM),
    (False, 12): ("KITTI", MATRIX),
    (False, 17): ("EuRoC", "time x y z qw qx qy qz" + f" {SKIP}" * 9),
}
CAMBRIDGE = re.compile(r"X\W+Y\W+Z\W+W\W+P\W+Q\W+R")


class Header(NamedTuple):
    titles: list[str]
    format: Format
    is_assumed: bool = False  # the file does not name its columns
    remarks: Sequence[Line] = ()  # the other lines above the data


def given_header(table: Table, columns: str) -> Header:
    titles = _titles(columns, "," if "," in columns else " ")
    if len(titles) != table.width:
        raise VprError(f"--columns has {len(titles)} names, but {table.file} has {table.width}")
    return Header(titles, "CSV")


def read_header(table: Table) -> Header:
    if table.width == 8 and any(CAMBRIDGE.search(line.text) for line in table.above):
        return Header(["name", "x", "y", "z", "qw", "qx", "qy", "qz"], "Cambridge")
    above, units = table.above, []
    if above and _are_units(cells := _titles(above[-1].text, table.delimiter)):
        above, units = above[:-1], cells
    for line in reversed(above):
        if titles := _as_header(line, table):
            titles[: len(units)] = (f"{a} {b}".strip() for a, b in zip(titles, units, strict=False))
            remarks = [other for other in above if other != line]
            return Header(titles, _format_of(titles, line), remarks=remarks)
    return _by_width(table)


def _titles(text: str, delimiter: str) -> list[str]:
    text = text.strip(" ").lstrip("#% ")
    if delimiter == " ":  # a unit in brackets belongs to the title before it
        text = re.sub(r"\s+(?=[(\[])", "", text)
    return split(text, delimiter)


def _are_units(cells: list[str]) -> bool:
    return all(is_unit(c) or not c.strip("-[]()") for c in cells)


def _as_header(line: Line, table: Table) -> list[str] | None:
    """None for a title or a remark. A comment may have another delimiter than the data."""
    ways = [_titles(line.text, delimiter) for delimiter in (table.delimiter, ",", ";", " ")]
    for titles in ways:
        if len(titles) >= table.width and _count_understood(titles) >= 2:
            return titles
    is_prose = is_comment(line) and table.delimiter == " " and not _count_understood(ways[0])
    has_full_width = len(ways[0]) == table.width and all(ways[0][1:])
    if has_full_width and line == table.above[-1] and not is_prose:
        return ways[0]
    words = re.findall(r"\w+", line.text)
    if _count_understood(words) > max(len(words) / 2, 2) or re.search("wxyz|qw", line.text.lower()):
        raise VprError(
            f"{table.file}, line {line.number}: this seems to be a header, but does not have "
            f"{table.width} titles; {REMEDY}"
        )
    return None


def _count_understood(titles: list[str]) -> int:
    return sum(bool(understand(0, title).quantity) for title in titles)


def _format_of(titles: list[str], line: Line) -> Format:
    if any(title.lower().startswith("p_rs_r") for title in titles):
        return "EuRoC"
    if " ".join(titles[1:]).lower() == "qw qx qy qz tx ty tz":
        return "COLMAP"
    quantities = [understand(0, title).quantity for title in titles]
    return "TUM" if is_comment(line) and quantities == TUM.split() else "CSV"


def _by_width(table: Table) -> Header:
    first = table.row(0)
    shape = not is_number(first.cells[0]), table.width
    if shape not in HEADERLESS:
        raise VprError(
            f"{first.where}: cannot tell what these {table.width} columns hold; {REMEDY}"
        )
    format, titles = HEADERLESS[shape]
    if shape == (True, 8) and not _has_quaternions(table, 4) and _has_quaternions(table, 1):
        format, titles = "Seasons", "name qw qx qy qz x y z"
    return Header(titles.split(), format, is_assumed=True, remarks=table.above)


def _has_quaternions(table: Table, start: int) -> bool:
    rows = (row for row in table.first_rows(SAMPLED_ROWS) if row.cells[start])
    lengths = (math.hypot(*map(row.number, range(start, start + 4))) for row in rows)
    return all(abs(length - 1) < MAX_QUATERNION_ERROR for length in lengths)
