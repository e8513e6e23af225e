"""The schedule of a training run. The defaults suit one map; config/ has the paper's."""

from pydantic import Field

from vpr_ros.settings import Settings


class TrainSettings(Settings):
    epochs: int = Field(8, ge=0, le=1000, description="Most epochs of the global stage.")
    learning_rate: float = Field(3e-4, gt=0, le=1, description="Adam's, in the global stage.")
    decay: float = Field(0.7, gt=0, le=1, description="The factor by which that rate falls.")
    decay_epochs: int = Field(1, ge=1, le=1000, description="Epochs between two falls.")
    momentum: float = Field(0.9, ge=0, le=0.999, description="Adam's first beta.")
    weight_decay: float = Field(0.0, ge=0, le=1, description="Adam's, in the global stage.")
    rerank_epochs: int = Field(3, ge=0, le=1000, description="Most epochs of the second stage.")
    rerank_learning_rate: float = Field(5e-4, gt=0, le=1, description="Adam's, in that stage.")
    patience: int = Field(3, ge=1, le=1000, description="Epochs without gain that end a stage.")
    margin: float = Field(0.3, gt=0, le=2, description="Of the triplet loss on cosines.")
    sharpness: float = Field(
        40.0, ge=1, le=1000, description="Of the assignment to clusters; a hard one learns little."
    )
    anchors: int = Field(800, ge=8, le=10_000, description="Triplets in an epoch, per process.")
    batch: int = Field(12, ge=1, le=1000, description="Triplets in a step.")
    views: int = Field(12, ge=1, le=1000, description="Augmented views of each place of a route.")
    seed: int = Field(0, ge=0, le=2**31, description="Of every random choice.")
