"""Locks on folders. They leave no files behind, and end with the process that holds them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from vpr_ros.common.errors import VprError

BUILDING = "building"  # the folder of an index that is not finished


class BusyError(VprError):
    """Another process holds the lock."""


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, mode)
        except BlockingIOError:
            raise BusyError(f"another process is writing the map {folder}") from None
        yield descriptor
    finally:
        os.close(descriptor)


def writing(folder: Path) -> AbstractContextManager[int]:
    return _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)


def indexing(folder: Path) -> AbstractContextManager[int]:
    """Make readers wait. A child that inherits the descriptor keeps them waiting."""
    (folder / BUILDING).mkdir(exist_ok=True)
    return _locked(folder / BUILDING, fcntl.LOCK_SH)


def wait_for_index(folder: str | Path) -> None:
    """Return once no process is computing the map's descriptors."""
    building = Path(folder).expanduser() / BUILDING
    with suppress(FileNotFoundError, NotADirectoryError), _locked(building, fcntl.LOCK_EX):
        pass
