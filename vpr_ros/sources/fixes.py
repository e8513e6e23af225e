"""GPS fixes from a photograph's EXIF, and from NavSatFix messages over time."""

import logging
import math
from bisect import bisect_left, insort
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD

from vpr_ros.common.geometry import SECOND
from vpr_ros.common.gps import USUAL_SIGMA, Fix
from vpr_ros.sources.messages import Message, stamp_of
from vpr_ros.sources.trajectory import MAX_GAP

MAX_AGE = SECOND  # of a fix with no other to interpolate to. Most receivers give one a second
BELOW_SEA_LEVEL = (1, b"\x01")  # the value of GPSAltitudeRef
BY_STAMP = itemgetter(0)


class Fixes:
    def __init__(self, keep: int | None = None) -> None:
        """`keep` is nanoseconds of history; None keeps everything."""
        self.keep = keep
        self.samples: list[tuple[int, Fix]] = []

    def add(self, message: Message) -> None:
        """A NavSatFix."""
        variance = max(message.position_covariance[0], message.position_covariance[4])
        is_stated = message.position_covariance_type and 0 < variance < math.inf
        sigma = math.sqrt(variance) if is_stated else USUAL_SIGMA
        fix = Fix(message.latitude, message.longitude, message.altitude, sigma)
        if message.status.status >= 0 and _is_real(fix):
            insort(self.samples, (stamp := stamp_of(message), fix), key=BY_STAMP)
            if self.keep:
                del self.samples[: bisect_left(self.samples, stamp - self.keep, key=BY_STAMP)]

    def at(self, stamp: int) -> Fix | None:
        index = bisect_left(self.samples, stamp, key=BY_STAMP)
        around = self.samples[max(index - 1, 0) : index + 1]
        if len(around) == 2 and around[1][0] - around[0][0] <= MAX_GAP:
            (start, before), (end, after) = around
            return _between(before, after, share=(stamp - start) / (end - start))
        time, fix = min(around, key=lambda each: abs(each[0] - stamp), default=(stamp, None))
        return fix if abs(time - stamp) <= MAX_AGE else None

    def is_due(self, stamp: int) -> bool:
        """Whether the next fix will improve the one at `stamp`."""
        return bool(self.samples) and 0 < stamp - self.samples[-1][0] < MAX_GAP


def exif_fix(file: Path) -> Fix | None:
    """None if it has none. A file that is no image is reported when it is decoded."""
    try:
        with Image.open(file) as image:
            # `getexif` decodes a whole PNG that has none.
            may_have = image.format != "PNG" or "exif" in image.info
            tags = image.getexif().get_ifd(IFD.GPSInfo) if may_have else {}
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None
    if GPS.GPSLatitude not in tags or tags.get(GPS.GPSStatus) == "V":  # V is for void
        return None
    try:
        fix = _from_tags(tags)
    except (KeyError, TypeError, ValueError):
        logging.getLogger(__name__).warning("warning: %s has GPS tags that make no sense", file)
        return None
    return fix if _is_real(fix) else None


def _from_tags(tags: dict[int, Any]) -> Fix:
    def degrees(tag: GPS, hemisphere: GPS, negative: str) -> float:
        value = np.array(tags[tag], float) @ [1, 1 / 60, 1 / 3600]
        return float(-value if tags[hemisphere].upper().startswith(negative) else value)

    altitude = float(tags.get(GPS.GPSAltitude, math.nan))
    sigma = float(tags.get(GPS.GPSHPositioningError, 0))
    return Fix(
        degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef, negative="S"),
        degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef, negative="W"),
        -altitude if tags.get(GPS.GPSAltitudeRef) in BELOW_SEA_LEVEL else altitude,
        sigma if sigma > 0 else USUAL_SIGMA,
    )


def _is_real(fix: Fix) -> bool:
    return fix.is_on_earth() and not fix.is_void()


def _between(before: Fix, after: Fix, share: float) -> Fix:
    eastwards = math.remainder(after.longitude - before.longitude, 360)  # also across 180°
    return Fix(
        before.latitude + share * (after.latitude - before.latitude),
        math.remainder(before.longitude + share * eastwards, 360),
        before.altitude + share * (after.altitude - before.altitude),
        max(before.sigma, after.sigma),
    )
