"""Write results whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from vpr_ros.common.errors import VprError


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """A path to write a file or a folder to, which becomes `target` if all goes well."""
    if target.is_dir():
        raise VprError(f"{target} is a folder; name a file")
    if target.exists() and not target.is_file():  # such as /dev/stdout
        yield target
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".vpr-", dir=target.parent) as scratch:
        yield Path(scratch, target.name)
        Path(scratch, target.name).replace(target)
