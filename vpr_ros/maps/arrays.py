"""The files of an index: raw arrays that grow by rows, each with a record that vouches for it."""

import math
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from vpr_ros.arrays import Arrays, MappedArray, evenly
from vpr_ros.errors import VprError

BLOCK = 2**16
CHECKED_BLOCKS = 256  # a larger file is checked in samples, so that any map opens at once


class Record(TypedDict):
    dtype: str
    shape: list[int]
    crc: int


Records = dict[str, Record]


def file_of(folder: Path, name: str) -> Path:
    return folder / f"{name.replace('/', '.')}.bin"


def checksum(file: Path) -> int:
    crc = 0
    with file.open("rb") as stream:
        for block in evenly(math.ceil(file.stat().st_size / BLOCK), CHECKED_BLOCKS):
            crc = zlib.crc32(os.pread(stream.fileno(), BLOCK, int(block) * BLOCK), crc)
    return crc


def byte_count(record: Record) -> int:
    return np.dtype(record["dtype"]).itemsize * math.prod(record["shape"])


def verify(folder: Path, records: Records) -> None:
    for name, record in records.items():
        file = file_of(folder, name)
        if not file.is_file() or file.stat().st_size != byte_count(record):
            raise VprError(f"{file.name} is missing or of the wrong size")
        if checksum(file) != record["crc"]:
            raise VprError(f"{file.name} was changed")


def load(folder: Path, records: Records, group: str) -> Arrays:
    return {
        name.removeprefix(f"{group}/"): MappedArray.open(
            file_of(folder, name), record["dtype"], tuple(record["shape"])
        )
        for name, record in records.items()
        if name.startswith(f"{group}/")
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
        sizes = {file_of(folder, name): byte_count(record) for name, record in records.items()}
        for file in folder.glob("*.bin"):
            os.truncate(file, sizes[file]) if file in sizes else file.unlink()

    def append(self, group: str, blocks: Mapping[str, Any]) -> None:
        for key, block in blocks.items():
            array, name = np.ascontiguousarray(block), f"{group}/{key}"
            empty = Record(dtype=array.dtype.str, shape=[0, *array.shape[1:]], crc=0)
            self.records.setdefault(name, empty)["shape"][0] += len(array)
            with file_of(self.folder, name).open("ab") as stream:
                stream.write(array.data)

    def load(self, group: str) -> Arrays:
        return load(self.folder, self.records, group)

    def sync(self) -> None:
        for name in self.records:
            sync(file_of(self.folder, name))
        sync(self.folder)

    def seal(self) -> Records:
        self.sync()
        for name, record in self.records.items():
            record["crc"] = checksum(file_of(self.folder, name))
        return self.records
