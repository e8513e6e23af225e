"""How to read a source, and which of its frames to take."""

from typing import Literal, TypeVar

from pydantic import Field

from vpr_ros.common.errors import VprError
from vpr_ros.settings import Settings

C = TypeVar("C", bound="CameraOptions")


class TfOptions(Settings):
    base_frame: str = Field("base_link", description="The robot's frame in TF.")
    tf_topic: str = Field(
        "", description="The robot's TF topic; empty takes the `tf` in the nearest namespace."
    )


class CameraOptions(Settings):
    camera: str = Field("", description="A ROS calibration file, in place of CameraInfo.")
    mounting: str = Field(
        "", description="The camera on the base, as x y z roll pitch yaw, in place of TF."
    )
    info_topic: str = Field(
        "", description="The CameraInfo topic; empty takes the `camera_info` beside the images."
    )
    image_kind: Literal["auto", "raw", "rectified"] = Field(
        "auto", description="auto is rectified for a topic such as image_rect, and else raw."
    )

    def per_camera(self: C, count: int) -> list[C]:
        """With several cameras, each option has its values for all of them, as `a; b`."""
        values = {}
        for name in ("camera", "mounting", "info_topic"):
            text = getattr(self, name)
            parts = [part.strip() for part in text.split(";")] if count > 1 else [text]
            if len(parts) == 1 and (name == "camera" or not text):
                parts *= count
            if len(parts) != count:
                raise VprError(
                    f"{name} = '{text}': give a value for each of {count} cameras, as 'a; b'"
                )
            values[name] = parts
        return [self.model_copy(update={n: v[i] for n, v in values.items()}) for i in range(count)]


class PoseOptions(TfOptions):
    pose_topic: str = Field(
        "", description="Odometry, PoseStamped or PoseWithCovarianceStamped; empty prefers TF."
    )
    map_frame: str = Field("map", description="The frame of poses from TF or from a file.")


class TableOptions(Settings):
    columns: str = Field(
        "", description="What each column of the poses holds, as 'file,x (mm),y (mm),-,yaw (deg)'."
    )
    pose_axes: Literal["auto", "body", "optical", "kitti", "euroc"] = Field(
        "auto", description="Of the poses in a file; auto goes by its format and by the motion."
    )
    pose_direction: Literal["auto", "to-world", "from-world", "centre"] = Field(
        "auto", description="Of their transform; centre is a position with a rotation from-world."
    )


class SourceOptions(CameraOptions, PoseOptions, TableOptions):
    topic: str = Field(
        "", description="The image topic of a bag that has several; for several cameras, as a,b."
    )
    other_cameras: str = Field(
        "", description="Folders or videos of the robot's other cameras, as a,b."
    )
    odom_topic: str = Field("", description="The odometry topic of a bag that has several.")
    poses: str = Field("", description="A file of poses: TUM, KITTI, EuRoC or CSV.")
    no_poses: bool = Field(False, description="Leave out the poses and fixes that the source has.")
    trust_poses: bool = Field(False, description="Take poses that the pictures seem to contradict.")
    clock: Literal["auto", "stamps", "arrival"] = Field(
        "auto", description="What pairs a bag's images with poses; auto takes sound stamps."
    )
    every_frame: bool = Field(False, description="Take every frame of a bag or a video.")
    subfolders: bool = Field(False, description="Take the images in a folder's sub-folders too.")
    subtask: Literal["all", "s2w", "w2s", "o2n", "n2o", "d2n", "n2d", "none"] = Field(
        "all", description="Of MSLS: the column of subtask_index.csv that chooses the images."
    )


class Spacing(Settings):
    min_distance: float = Field(0.5, gt=0, le=1000, description="Metres between keyframes.")
    min_turn: float = Field(15.0, gt=0, le=180, description="Degrees between keyframes.")
    min_change: float = Field(
        0.1, gt=0, le=1, description="One minus the correlation with the last keyframe."
    )


class Gate(Spacing):
    """Localising takes frames more densely than mapping, and never stops taking them."""

    min_change: float = Field(
        0.03, gt=0, le=1, description="One minus the correlation with the last keyframe."
    )
    heartbeat: float = Field(1.0, gt=0, le=3600, description="Most seconds between keyframes.")
