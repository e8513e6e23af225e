"""The files of derived arrays. Each is raw, and grows only by segments of rows at its end.

A record says how many rows count. A reader maps those alone, so a writer can append meanwhile, and
what a killed writer has left beyond them does no harm.
"""

import math
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from vpr_ros.common.arrays import Arrays, MappedArray, evenly
from vpr_ros.common.errors import VprError

# A large array is checked in samples, so that any map opens at once.
BLOCK = 2**16  # bytes
CHECKED_BLOCKS = 256  # of a segment
CHECKED_SEGMENTS = 8  # of an array


class Segment(TypedDict):
    rows: int
    crc: int


class Record(TypedDict):
    file: str
    dtype: str
    shape: list[int]
    segments: list[Segment]


Records = dict[str, Record]  # by "group/name"


def checksum(file: Path, start: int, stop: int) -> int:
    """Of the bytes from `start` to `stop`."""
    crc = 0
    with file.open("rb") as stream:
        for block in evenly(math.ceil((stop - start) / BLOCK), CHECKED_BLOCKS):
            offset = start + int(block) * BLOCK
            crc = zlib.crc32(os.pread(stream.fileno(), min(BLOCK, stop - offset), offset), crc)
    return crc


def verify(folder: Path, records: Records) -> None:
    for record in records.values():
        file, segments = _file(folder, record), record["segments"]
        if not file.is_file() or file.stat().st_size < _size(record):
            raise VprError(f"{file.name} is missing or too short")
        offsets = np.cumsum([0, *(segment["rows"] for segment in segments)]) * _row_size(record)
        for index in evenly(len(segments), CHECKED_SEGMENTS):
            if checksum(file, *offsets[index : index + 2].tolist()) != segments[index]["crc"]:
                raise VprError(f"{file.name} was changed")


def load(folder: Path, records: Records, group: str) -> Arrays:
    return {
        name.rpartition("/")[2]: MappedArray.open(
            _file(folder, record), record["dtype"], tuple(record["shape"])
        )
        for name, record in records.items()
        if name.rpartition("/")[0] == group
    }


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class ArrayWriter:
    def __init__(self, folder: Path, records: Records) -> None:
        """Carry on from `records`, dropping whatever was written after them."""
        self.folder, self.records = folder, records
        self.suffix = ""  # of new files
        self.remove_unrecorded()

    def remove_unrecorded(self) -> None:
        sizes = {_file(self.folder, record): _size(record) for record in self.records.values()}
        for file in self.folder.glob("*.bin"):
            if file not in sizes:
                file.unlink()
            elif file.stat().st_size > sizes[file]:
                os.truncate(file, sizes[file])

    def append(self, group: str, blocks: Mapping[str, Any]) -> None:
        for key, block in blocks.items():
            array, name = np.ascontiguousarray(block), f"{group}/{key}"
            if name not in self.records:
                file, shape = f"{name.replace('/', '.')}{self.suffix}.bin", [0, *array.shape[1:]]
                self.records[name] = Record(
                    file=file, dtype=array.dtype.str, shape=shape, segments=[]
                )
            record = self.records[name]
            with _file(self.folder, record).open("ab") as stream:
                stream.write(array.astype(record["dtype"], copy=False).data)
            record["shape"][0] += len(array)

    def start_anew(self, group: str, revision: int) -> None:
        """Write `group` again, into other files. The old ones stay for the current revision."""
        self.suffix = f".{revision}"
        for name in [name for name in self.records if name.rpartition("/")[0] == group]:
            del self.records[name]

    def load(self, group: str) -> Arrays:
        return load(self.folder, self.records, group)

    def sync(self) -> None:
        for record in self.records.values():
            sync(_file(self.folder, record))
        sync(self.folder)

    def seal(self) -> Records:
        """Make what was appended to each array a segment."""
        self.sync()
        for record in self.records.values():
            sealed = sum(segment["rows"] for segment in record["segments"])
            if rows := record["shape"][0] - sealed:
                crc = checksum(
                    _file(self.folder, record), sealed * _row_size(record), _size(record)
                )
                record["segments"].append(Segment(rows=rows, crc=crc))
        return self.records


def _file(folder: Path, record: Record) -> Path:
    return (
        folder / Path(record["file"]).name
    )  # a map from elsewhere must not lead out of its folder


def _row_size(record: Record) -> int:
    return np.dtype(record["dtype"]).itemsize * math.prod(record["shape"][1:])


def _size(record: Record) -> int:
    return _row_size(record) * record["shape"][0]
