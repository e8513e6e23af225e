"""The parameters of each node."""

from pydantic import Field, ValidationInfo, field_validator

from vpr_ros.mapping.loops.settings import LoopSettings
from vpr_ros.matching.base import MatchSettings
from vpr_ros.settings import Compute, Settings
from vpr_ros.sources.options import (
    CameraOptions,
    Gate,
    PoseOptions,
    SourceOptions,
    Spacing,
    TfOptions,
)


class CameraTopics(Settings):
    other_images: str = Field(
        "", description="The image topics of further cameras, as a,b. `image_topic` sets it."
    )


class MapParameters(Settings):
    map: str = Field("", description="The map's folder.")
    maps_folder: str = Field("", description="The folder under which maps may be switched to.")


class TechniqueParameters(Compute):
    technique_config: str = Field("", description="A YAML file of technique settings.")


class KeyframeParameters(CameraTopics, CameraOptions, TfOptions, Gate, MapParameters):
    every_frame: bool = Field(False, description="Let frames through whether or not they differ.")
    lossless: bool = Field(False, description="Replay in step, for the matches of `vpr localize`.")


class ScoringParameters(TechniqueParameters):
    compressed: bool = Field(False, description="Take keyframes as JPEG, for a slow link.")


class DescriptorParameters(ScoringParameters, CameraTopics, MapParameters):
    technique: str = Field("sce", description="Which of the map's techniques to run.")
    techniques: str = Field("", description="Some of the map's techniques, as a,b; empty is all.")


class MusicParameters(CameraTopics, TfOptions, MatchSettings, MapParameters):
    deadline: float = Field(
        2.0, ge=0.01, le=3600, description="Seconds after which a silent node is left out."
    )
    startup: float = Field(
        15.0, ge=0, le=3600, description="Most seconds to wait at start for the other nodes."
    )
    initialpose: bool = Field(
        False, description="Give the robot's localiser a pose when it has none, or a wrong one."
    )
    global_frame: str = Field("map", description="The only frame that initialpose is given in.")
    publish_tf: bool = Field(
        False, description="Publish map to odom on TF, for a robot with no other localiser."
    )
    odom_frame: str = Field("odom", description="The child frame of that transform.")

    @field_validator("publish_tf")
    @classmethod
    def _has_no_other_localiser(cls, publish_tf: bool, info: ValidationInfo) -> bool:
        if publish_tf and info.data.get("initialpose"):
            raise ValueError("initialpose is for another localiser, which publishes that transform")
        return publish_tf


class RerankParameters(TechniqueParameters, MapParameters):
    pass


class VisualizerParameters(CameraTopics, MapParameters):
    pass


class PlayerParameters(CameraTopics, Gate, SourceOptions):
    source: str = Field("", description="A folder of images, a bag or a video.")
    lossless: bool = Field(True, description="Wait for each match, not for the recorded time.")
    readers: int = Field(1, ge=1, le=10, description="Subscribers to the images, to wait for.")
    rate: float = Field(10.0, gt=0, le=1000, description="Frames a second, if they have no times.")


class RecorderParameters(LoopSettings, CameraTopics, CameraOptions, Spacing, PoseOptions):
    map: str = Field("", description="The map to make, or to extend.")
    preset: str = Field("default", description="The techniques of a new map.")
    techniques: str = Field("", description="Or their names, as a,b.")
    loops: bool = Field(True, description="Find loops while recording, and publish them.")
    only_new: bool = Field(False, description="Add only the stretches that the map does not know.")
    technique_config: str = Field("", description="A YAML file of technique settings.")


NODES: dict[str, type[Settings]] = {
    "keyframe": KeyframeParameters,
    "descriptor": DescriptorParameters,
    "music": MusicParameters,
    "rerank": RerankParameters,
    "visualizer": VisualizerParameters,
    "player": PlayerParameters,
    "recorder": RecorderParameters,
}

# What people adjust while driving. These follow `ros2 param set`; the others are read at start.
ADJUSTABLE = {
    "keyframe": {"min_distance", "min_turn", "min_change", "heartbeat", "every_frame"},
    "music": {"candidates", "rerank", "metric", "deadline", "initialpose"},
    "recorder": {"min_distance", "min_turn", "min_change"},
}
