"""A folder of images, in natural order."""

import logging
import os
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache, partial
from pathlib import Path

from natsort import natsorted, ns

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError, blaming
from vpr_ros.common.geometry import nanoseconds
from vpr_ros.sources.frames import Frame

HEIF = {".heic", ".heif"}
USUAL = {".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
RARE = {".jfif", ".jpe", ".pnm", ".avif", ".jp2", *HEIF}  # not read beside a usual one of that name
SUFFIXES = USUAL | RARE
UNREAD = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".exr", ".hdr", ".jxl", ".gif"}
MAX_FILE_BYTES = 8 * images.MAX_PIXELS
TIMESTAMP = re.compile(r"\d+\.\d+|1\d{9}(\d{3}){0,3}")

log = logging.getLogger(__name__)


def image_files(folder: Path) -> list[Path]:
    usual, rare = _files(folder, USUAL), _files(folder, RARE)
    files = usual + _without_copies(rare, usual)
    if all(TIMESTAMP.fullmatch(file.stem) for file in files):
        return sorted(files, key=lambda file: Decimal(file.stem))
    return natsorted(sorted(files), key=lambda file: file.stem, alg=ns.IGNORECASE)


def read_image(file: Path) -> Array:
    _prepare_for([file])
    with blaming(file):
        if file.stat().st_size > MAX_FILE_BYTES:
            raise VprError(f"larger than {MAX_FILE_BYTES:,} bytes")
        return images.decode(file.read_bytes())


def read_folder(folder: Path, subfolders: bool = False) -> list[Frame]:
    """With `subfolders`, their images follow the folder's own."""
    folders = [folder, *_subfolders(folder)]
    files = [file for each in (folders if subfolders else [folder]) for file in image_files(each)]
    inner = [] if subfolders else [str(each) for each in folders[1:] if image_files(each)]
    unread = _without_copies(_files(folder, UNREAD), files)
    skipped = []
    if inner:
        skipped.append(f"those in {', '.join(inner[:3])} are only read with --subfolders")
    if unread:
        skipped.append(f"{len(unread)} such as {unread[0].name} must be converted to JPEG or PNG")
    if not files:
        raise VprError("; ".join([f"no images in {folder}", *skipped]))
    for cause in skipped:
        log.warning("warning: some images are left out: %s", cause)

    _prepare_for(files)
    timed = all(TIMESTAMP.fullmatch(file.stem) for file in files)
    return [
        Frame(
            file.relative_to(folder).as_posix(),
            partial(read_image, file),
            nanoseconds(file.stem) if timed else None,
        )
        for file in files
    ]


def _visible(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]


def _files(folder: Path, suffixes: set[str]) -> list[Path]:
    return [p for p in _visible(folder) if p.suffix.lower() in suffixes and not p.is_dir()]


def _without_copies(files: list[Path], originals: list[Path]) -> list[Path]:
    """Cameras and phones save one picture in two formats."""
    stems = {file.stem for file in originals}
    return [file for file in files if file.stem not in stems]


def _subfolders(folder: Path) -> list[Path]:
    """At any depth. Links are not followed, as they may lead in a circle."""
    inner = (path for path in _visible(folder) if not path.is_symlink() and path.is_dir())
    readable = natsorted(path for path in inner if os.access(path, os.R_OK | os.X_OK))
    return [each for path in readable for each in (path, *_subfolders(path))]


def _prepare_for(files: Iterable[Path]) -> None:
    if any(file.suffix.lower() in HEIF for file in files):
        _enable_heif()


@cache
def _enable_heif() -> None:
    from pillow_heif import register_heif_opener  # its codecs take memory that nodes do not need

    register_heif_opener()
