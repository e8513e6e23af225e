"""Which column of a table holds which quantity. None that could be part of the pose is ignored."""

import re
from collections.abc import Iterable

from vpr_ros.common.errors import VprError
from vpr_ros.sources.pose_files.header import MATRIX, REMEDY, SAMPLED_ROWS, SKIP
from vpr_ros.sources.pose_files.titles import (
    Column,
    is_like_an_orientation,
    is_same_but_for_unit,
    is_unrelated,
    understand,
)
from vpr_ros.sources.tables import Row, Table, is_image_name, is_number

Columns = dict[str, Column]  # by quantity

GEODETIC = ("latitude", "longitude")
QUATERNION = ("qx", "qy", "qz", "qw")
ROTATION_MATRIX = tuple(name for name in MATRIX.split() if name.startswith("r"))
HEADINGS = ("yaw", "bearing", "heading")
MAY_BE_EMPTY = {"name", "time", "stamp", "number", "altitude", *GEODETIC}
ORIENTATIONS = {"qw", "r33", *HEADINGS}
# Numbers, also with a unit or in a list, and points of the compass.
LIKE_A_VALUE = re.compile(r"[\[(]?[-+]?\.?\d.*|[NESW]{1,3}")
HEMISPHERES = {"latitude": {"n", "s", "north", "south"}, "longitude": {"e", "w", "east", "west"}}


def find_columns(table: Table, titles: list[str]) -> Columns:
    rows = table.first_rows(SAMPLED_ROWS)
    found, unknown = list[Column](), list[Column]()
    for number, title in enumerate(titles):
        if title == SKIP:
            continue
        cells = [row.cells[number] for row in rows if number < table.width and row.cells[number]]
        by_title = understand(number, title)
        column = _by_content(by_title, cells)
        if sides := [name for name, words in HEMISPHERES.items() if _are_all(cells, words)]:
            column = Column(number, title, f"{sides[0]} side")
        if column.quantity and number >= table.width and column.quantity not in MAY_BE_EMPTY:
            raise VprError(f"{rows[0].where}: no value in the column '{title}'")
        if column.quantity and (cells or column.quantity not in MAY_BE_EMPTY):
            found.append(column)
        elif not by_title.quantity and any(map(LIKE_A_VALUE.fullmatch, cells)):
            unknown.append(column)
    if any(title.lower() == "width" for title in titles):  # of the image, and so is the height
        found = [column for column in found if column.title.lower() != "height"]

    columns = _with_one_position(_by_quantity(table, found), table)
    columns = _with_one_orientation(columns, table)
    if doubtful := [column for column in unknown if _could_matter(column, columns)]:
        raise VprError(
            f"{table.file}: the column '{doubtful[0].title}' may be part of the pose, but is "
            f"not understood; {REMEDY}"
        )
    return columns


def _are_all(cells: list[str], words: set[str]) -> bool:
    return bool(cells) and {cell.lower() for cell in cells} <= words


def _by_content(column: Column, cells: list[str]) -> Column:
    """Titles such as `id` and `frame` leave open what a column holds."""
    if column.quantity not in ("", "number", "name") or not cells:
        return column
    are_distinct = len(set(cells)) == len(cells)
    if all(map(is_image_name, cells)):
        return column._replace(quantity="name")
    if column.quantity == "name":  # that of a camera or a robot is the same in each row
        return column if are_distinct or len(set(cells)) > 1 else column._replace(quantity="")
    is_index = column.quantity == "number" or re.fullmatch("|#|Unnamed: 0", column.title)
    if is_index and all(map(is_number, cells)):
        return column._replace(quantity="number" if are_distinct else "")
    is_text = not any(map(LIKE_A_VALUE.fullmatch, cells)) or is_index
    may_be_names = is_text and are_distinct and not is_unrelated(column.title)
    return column._replace(quantity="text" if may_be_names else "")


def _could_matter(unknown: Column, columns: Columns) -> bool:
    """Whether a column of numbers could hold something that `columns` lack."""
    if is_like_an_orientation(unknown.title):
        return not columns.keys() & ORIENTATIONS
    has_height = columns.keys() & {"z", "altitude"}
    has_tilt = columns.keys() & {"qx", "r33", "roll"}
    has_key = columns.keys() & {"name", "time", "number", "place"}
    return not (is_unrelated(unknown.title) or (has_height and has_tilt and has_key))


def _by_quantity(table: Table, found: list[Column]) -> Columns:
    first = table.row(0)
    has_names = any(column.quantity == "name" for column in found)
    columns: Columns = {}
    for column in found:
        earlier = columns.setdefault(column.quantity, column)
        is_time = column.quantity in ("time", "stamp")
        if earlier is column or column.quantity in ("number", "text"):
            continue
        if is_time and earlier.unit == 1 and column.unit and _is_fraction(column, first):
            columns["fraction"] = column
        elif column.quantity == "name":
            columns["name"] = earlier if is_image_name(first.cells[earlier.number]) else column
        elif not (is_same_but_for_unit(earlier, column) or (is_time and has_names)):
            raise _both(table, earlier, column)
    _rename(columns, stamp="time")
    if not columns.keys() & {"name", "time"}:
        _rename(columns, text="name")
    return columns


def _is_fraction(column: Column, row: Row) -> bool:
    """Of a second."""
    return row.number(column.number) * (column.unit or 1) < 1


def _with_one_position(columns: Columns, table: Table) -> Columns:
    """x and y, or else latitude and longitude. Metres are preferred."""
    if "x" in columns and "east" in columns:
        raise _both(table, columns["x"], columns["east"])
    _rename(columns, east="x", north="y", down="z")
    if columns.keys() >= {"x", "y"}:
        columns = {name: column for name, column in columns.items() if name not in GEODETIC}
        if "z" not in columns:
            _rename(columns, altitude="z")
        columns.pop("altitude", None)
    elif columns.keys() >= set(GEODETIC) and not columns.keys() & {"x", "y"}:
        _rename(columns, z="altitude")
    else:
        raise VprError(f"{table.file} has neither x and y, nor latitude and longitude; {REMEDY}")
    return columns


def _with_one_orientation(columns: Columns, table: Table) -> Columns:
    """A quaternion, a matrix, angles or none."""
    numbered = [column for name, column in columns.items() if re.fullmatch(r"q\d", name)]
    if numbered and {column.quantity for column in numbered} != {"q0", "q1", "q2", "q3"}:
        raise VprError(f"{table.file}: which of {_listed(numbered)} is the real part, qw? {REMEDY}")
    _rename(columns, q0="qw", q1="qx", q2="qy", q3="qz")
    for parts in (QUATERNION, ROTATION_MATRIX):
        present = [columns[name] for name in parts if name in columns]
        is_planar = columns.keys() & set(parts) == {"qz", "qw"}
        if len(present) == len(parts) or is_planar:
            angles = (*HEADINGS, "roll", "pitch")
            return {name: column for name, column in columns.items() if name not in angles}
        if present:
            raise VprError(
                f"{table.file} has {_listed(present)}, but needs {', '.join(parts)}, "
                f"or else roll, pitch and yaw; {REMEDY}"
            )
    headings = [columns[name] for name in HEADINGS if name in columns]
    if len(headings) > 1:
        raise _both(table, *headings[:2])
    if columns.keys() & {"roll", "pitch"} and not headings:
        raise VprError(f"{table.file} has a roll or a pitch, but no yaw; {REMEDY}")
    return columns


def _rename(columns: Columns, **new_names: str) -> None:
    for old, new in new_names.items():
        if old in columns:
            columns[new] = columns.pop(old)


def _both(table: Table, first: Column, second: Column) -> VprError:
    return VprError(
        f"{table.file}: {_listed([first, second])} could both be the {first.quantity}; {REMEDY}"
    )


def _listed(columns: Iterable[Column]) -> str:
    return " and ".join(f"'{column.title}'" for column in columns)
