"""The processes that `torchrun` starts, or just this one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed, nn

T = TypeVar("T")


@contextmanager
def joined(patience: timedelta | None = None) -> Iterator[None]:
    """`patience` is how long a process waits for another, if not torch's half an hour."""
    if "WORLD_SIZE" not in os.environ:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group(timeout=patience)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def from_leader(compute: Callable[[], T]) -> T:
    """Only the first process has the files, and it decides when to stop."""
    if not distributed.is_initialized():
        return compute()
    box: list[T | None] = [None if rank() else compute()]
    distributed.broadcast_object_list(box)
    assert box[0] is not None
    return box[0]


def scatter(shares: list[Any] | None = None) -> Any:
    """The first process gives a share for each. All get their own."""
    box: list[Any] = [None]
    distributed.scatter_object_list(box, shares, src=0)
    return box[0]


def gather(share: T) -> list[T]:
    """The first process gets the share of each, and the others nothing."""
    shares: list[Any] = [] if rank() else [None] * distributed.get_world_size()
    distributed.gather_object(share, shares or None, dst=0)
    return shares


def on_leader(report: Callable[[str], None]) -> Callable[[str], None]:
    """So that each line is printed once."""
    return (lambda _: None) if rank() else report


def synchronized(module: nn.Module) -> nn.Module:
    return nn.parallel.DistributedDataParallel(module) if distributed.is_initialized() else module
