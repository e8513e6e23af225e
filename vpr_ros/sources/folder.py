"""A folder of images, in natural order."""

import re
from decimal import Decimal
from functools import partial
from pathlib import Path

from natsort import natsorted, ns

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError, blaming
from vpr_ros.common.geometry import nanoseconds
from vpr_ros.sources.frames import Frame

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
MAX_FILE_BYTES = 8 * images.MAX_PIXELS
TIMESTAMP = re.compile(r"\d+\.\d+|1\d{9}(\d{3}){0,3}")


def image_files(folder: Path) -> list[Path]:
    files = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and not file.is_dir()
    ]
    if all(TIMESTAMP.fullmatch(file.stem) for file in files):
        return sorted(files, key=lambda file: Decimal(file.stem))
    return natsorted(sorted(files), key=lambda file: file.stem, alg=ns.IGNORECASE)


def read_image(file: Path) -> Array:
    with blaming(file):
        if file.stat().st_size > MAX_FILE_BYTES:
            raise VprError(f"larger than {MAX_FILE_BYTES:,} bytes")
        return images.decode(file.read_bytes())


def read_folder(folder: Path) -> list[Frame]:
    if not (files := image_files(folder)):
        inner = [str(sub) for sub in sorted(folder.iterdir()) if sub.is_dir() and image_files(sub)]
        hint = f"; try {' or '.join(inner[:3])}" if inner else ""
        raise VprError(f"no images in {folder}{hint}")
    timed = all(TIMESTAMP.fullmatch(file.stem) for file in files)
    return [
        Frame(file.name, partial(read_image, file), nanoseconds(file.stem) if timed else None)
        for file in files
    ]
