"""What a table says about its numbers elsewhere than in the header, and must not be overlooked."""

import re

from vpr_ros.common.errors import VprError
from vpr_ros.sources.pose_files.columns import HEADINGS, Columns
from vpr_ros.sources.pose_files.header import REMEDY, SAMPLED_ROWS, Header
from vpr_ros.sources.tables import Table

AS_A_UNIT = r"(^|\bin |units?\W+|[(\[])"
LENGTH = re.compile(rf"(milli|centi|kilo)met|{AS_A_UNIT}(mm|cm|km|ft|feet|inch|inches)\b", re.I)
DEGREES = re.compile(rf"\bdegrees\b|{AS_A_UNIT}deg\b", re.I)
LIKE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def check_units(table: Table, header: Header, columns: Columns) -> None:
    """A unit in a title, in a comment or in a column of its own."""
    texts = [(line.number, line.text) for line in header.remarks]
    texts += [(table.lines[0].number, cell) for cell in table.row(0).cells if cell.isalpha()]
    for pattern, names in ((LENGTH, ["x"]), (DEGREES, HEADINGS)):
        lacks_unit = any(name in columns and not columns[name].unit for name in names)
        lines = [line for line, text in texts if pattern.search(text)]
        if lacks_unit and lines:
            raise VprError(
                f"{table.file}, line {lines[0]}: which columns have this unit? Please {REMEDY}"
            )


def check_decimal_marks(table: Table, columns: Columns) -> None:
    """1,799 may be a whole number, in a file whose other decimals follow a point."""
    numbers = [column.number for name, column in columns.items() if name not in ("name", "text")]
    rows = table.first_rows(SAMPLED_ROWS)
    cells = [(row, row.cells[number]) for row in rows for number in numbers]
    for mark, other in (",.", ".,"):
        marked = [(row, cell) for row, cell in cells if mark in cell]
        is_other_used = table.delimiter == mark or any(other in cell for _, cell in cells)
        if marked and is_other_used and all(LIKE_THOUSANDS.fullmatch(c) for _, c in marked):
            row, cell = marked[0]
            raise VprError(
                f"{row.where}: '{cell}' may have a separator of thousands; save it without those"
            )
