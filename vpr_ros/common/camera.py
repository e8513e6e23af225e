"""What is known about the camera that took an image: its calibration, and where it is mounted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from vpr_ros.common.arrays import Array
from vpr_ros.common.calibration import Calibration
from vpr_ros.common.errors import VprError
from vpr_ros.common.geometry import Pose
from vpr_ros.common.images import Size

# The pose of optical axes (x right, y down, z ahead) in body axes (x ahead, y left, z up).
OPTICAL_IN_BODY = (0.0, 0.0, 0.0, -0.5, 0.5, -0.5, 0.5)


@dataclass(frozen=True)
class Camera:
    calibration: Calibration | None = None
    # The pose of the optical frame in the robot's base, as x, y, z, qx, qy, qz, qw.
    mounting: tuple[float, ...] | None = None
    uncalibrated: bool = False  # known to have no calibration, so the map's must not stand in
    file: str = ""  # that the user gave for the calibration. An image that does not fit is refused

    @property
    def in_base(self) -> Pose:
        """The pose of the image's optical axes. With no mounting, the camera is the base."""
        mounting = Pose.of(self.mounting or OPTICAL_IN_BODY)
        return mounting @ Pose.of(self.calibration.offset) if self.calibration else mounting

    def for_image(self, size: Size) -> Camera:
        """With the calibration scaled to an image of `size`, or with none if it cannot be."""
        if not self.calibration:
            return self
        if self.calibration.has_shape_of(size):
            return replace(self, calibration=self.calibration.resized(size))
        if self.file:
            raise VprError(f"{self.file}: {misfit(self.calibration, size)}")
        return Camera(mounting=self.mounting, uncalibrated=True)

    def completed_by(self, mapped: Camera) -> Camera:
        """Whatever is not known about a query's camera is as it was when mapping."""
        calibration = None if self.uncalibrated else self.calibration or mapped.calibration
        return replace(self, calibration=calibration, mounting=self.mounting or mapped.mounting)


def misfit(calibration: Calibration, size: Size) -> str:
    return "the calibration is for {}x{} pixels, but the image has the shape of {}x{}".format(
        *calibration.size, *size
    )


class View(NamedTuple):
    """An image with all that it takes to project points into it."""

    image: Array  # 8-bit grey
    calibration: Calibration
    pose: Pose  # of the optical axes
