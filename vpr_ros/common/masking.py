"""Leave out the pixels that show no place: the robot's own body, a lens's rim, a projector's dots.

Techniques know nothing of this. They get an image without the rows and columns that are mostly
masked, and with the other masked pixels filled in from around them.
"""

import cv2
import numpy as np

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError

SIDE = 480  # most pixels of a mask along either axis. A projector's dots still show at this size
MIN_REGION = 9  # pixels across. Anything thinner is a speck, which is filled in but not cut out
MAX_MASKED_SHARE = 0.25  # of a row or a column that is kept
MIN_KEPT_SHARE = 0.25  # of the rows, and of the columns
MID_GREY, MAX_GIVEN_SHARE = 128, 0.9
FILL_BLUR = 1.5  # pixels, from which a masked one takes its colour
MEAN_WEIGHT = 0.01  # of the image's mean colour, which decides far from any visible pixel


class Mask:
    def __init__(self, masked: Array) -> None:
        """`masked` is (H, W) bool."""
        self.masked, self.size = masked, images.size(masked)
        kernel = np.ones((MIN_REGION, MIN_REGION), np.uint8)
        regions = cv2.morphologyEx(masked.astype(np.uint8), cv2.MORPH_OPEN, kernel)
        self.rows, self.columns = _kept_rows_and_columns(regions)
        self.visible = self._cropped(~masked).astype(np.uint8)
        self.weights = _blurred(self.visible)[..., None] + MEAN_WEIGHT

    def apply(self, image: Array) -> Array:
        """To a BGR image of any size."""
        image = self._cropped(images.resize(image, self.size))
        seen = cv2.bitwise_and(image, image, mask=self.visible)
        mean = np.array(cv2.mean(image, self.visible)[:3], np.float32)
        filled = ((_blurred(seen) + MEAN_WEIGHT * mean) / self.weights).astype(np.uint8)
        return cv2.copyTo(image, self.visible, filled)

    def _cropped(self, image: Array) -> Array:
        return image.take(self.rows, axis=0).take(self.columns, axis=1)


def from_picture(picture: Array) -> Array:
    """(H, W) bool, from a user's BGR picture that is black where pixels are to be left out."""
    masked = images.grey(images.fit_within(picture, SIDE)) < MID_GREY
    if masked.mean() > MAX_GIVEN_SHARE:
        raise VprError(f"it is {masked.mean():.0%} dark; paint black only what is to be left out")
    return np.asarray(masked)


def without(mask: Mask | None, image: Array) -> Array:
    return mask.apply(image) if mask else image


def prepared(image: Array, mask: Mask | None, size: images.Size) -> Array:
    """As techniques get it."""
    return images.shrink(without(mask, image), size)


def _kept_rows_and_columns(regions: Array) -> tuple[Array, Array]:
    """Drop the row or column that is masked most, until none is masked much."""
    kept = [np.ones(count, np.float32) for count in regions.shape]
    masked = regions.astype(np.float32)
    while True:
        rows, columns = kept
        shares = [masked @ columns / columns.sum() * rows, rows @ masked / rows.sum() * columns]
        worst = [s.max() * (k.mean() > MIN_KEPT_SHARE) for s, k in zip(shares, kept, strict=True)]
        axis = int(np.argmax(worst))
        if worst[axis] <= MAX_MASKED_SHARE:
            return np.flatnonzero(rows), np.flatnonzero(columns)
        kept[axis][shares[axis].argmax()] = 0


def _blurred(image: Array) -> Array:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), FILL_BLUR)
