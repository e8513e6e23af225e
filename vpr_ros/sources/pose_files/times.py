"""The time of a row."""

from datetime import datetime, timezone
from decimal import Decimal

from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import SECOND, nanoseconds
from vpr_ros.sources.pose_files.columns import Columns
from vpr_ros.sources.tables import Row, is_number

MICROSECOND = 1000


def stamp_of(row: Row, columns: Columns) -> int:
    column = columns["time"]
    if not is_number(cell := row.cells[column.number]):
        return _from_iso(cell, row)
    if not column.unit:
        return nanoseconds(row.text(column.number))
    stamp = int(Decimal(row.text(column.number)) * round(column.unit * SECOND))
    if fraction := columns.get("fraction"):
        stamp += round(row.number(fraction.number) * (fraction.unit or 1) * SECOND)
    return stamp


def _from_iso(cell: str, row: Row) -> int:
    """A time with no zone is in UTC."""
    try:
        time = datetime.fromisoformat(cell.replace("Z", "+00:00"))
    except ValueError:
        raise VprError(
            f"{row.where}: the time '{cell}' is neither a number nor like 2024-05-31T12:00:00.250Z"
        ) from None
    seconds = time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp()
    return round(seconds * SECOND / MICROSECOND) * MICROSECOND
