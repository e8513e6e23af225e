"""Progress bars, shown on a terminal only."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(
    items: Iterable[T], task: str, total: int | None = None, unit: str = "frame"
) -> Iterable[T]:
    return tqdm(items, task, total, leave=False, unit=unit, disable=None)
