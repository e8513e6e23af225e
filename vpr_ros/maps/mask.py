"""A map's mask, as stored: in the arrays of a fit, and in the database if the user gave it."""

import base64

import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.masking import Mask
from vpr_ros.maps.database import Database

GROUP = "mask"  # of the arrays
GIVEN = "mask"  # the key of `meta`


def encode(masked: Array) -> bytes:
    """A PNG that is black where `masked` (H, W) is true."""
    return images.encode_png(np.where(masked, 0, 255).astype(np.uint8))


def as_arrays(masked: Array | None) -> Arrays:
    is_empty = masked is None or not masked.any()
    return {} if is_empty else {"png": np.frombuffer(encode(np.asarray(masked)), np.uint8)}


def from_arrays(arrays: Arrays) -> Mask | None:
    return Mask(images.decode_grey(arrays["png"].tobytes()) == 0) if arrays else None


def given(database: Database) -> Array | None:
    """None if the mask is to be learned."""
    text = database.get(GIVEN)
    return images.decode_grey(base64.b64decode(text)) == 0 if text else None


def give(database: Database, masked: Array | None) -> None:
    """It counts from the next fit on."""
    with database.transaction():
        if masked is None:
            database.delete(GIVEN)
        else:
            database.put(GIVEN, base64.b64encode(encode(masked)).decode())
