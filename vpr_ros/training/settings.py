"""The schedule of a training run. The defaults suit one map; config/ has the paper's."""

from pydantic import Field

from vpr_ros.settings import Settings

MODULE = "(sce|mal|ncgm)"


class TrainSettings(Settings):
    modules: str = Field(
        "sce,mal,ncgm",
        pattern=f"^({MODULE}(, *{MODULE})*)?$",
        description="Those to train after the closed form, as a,b.",
    )
    blocks: int = Field(0, ge=0, le=12, description="Last backbone blocks to train; for a GPU.")
    epochs: int = Field(4, ge=0, le=1000, description="Most epochs of the global stage.")
    learning_rate: float = Field(3e-4, gt=0, le=1, description="Adam's, in the global stage.")
    decay: float = Field(0.65, gt=0, le=1, description="The factor by which that rate falls.")
    decay_epochs: int = Field(1, ge=1, le=1000, description="Epochs between two falls.")
    momentum: float = Field(0.9, ge=0, le=0.999, description="Adam's first beta.")
    weight_decay: float = Field(0.0, ge=0, le=1, description="Adam's, in the global stage.")
    rerank_epochs: int = Field(1, ge=0, le=1000, description="Most epochs of the second stage.")
    rerank_learning_rate: float = Field(5e-4, gt=0, le=1, description="Adam's, in that stage.")
    patience: int = Field(3, ge=1, le=1000, description="Epochs without gain that end a stage.")
    margin: float = Field(0.15, gt=0, le=2, description="Of the triplet loss on cosines.")
    clusters: int = Field(64, ge=1, le=256, description="Of the trained model's VLAD.")
    sharpness: float = Field(120.0, ge=1, le=1000, description="Of the assignment to clusters.")
    steps: int = Field(70, ge=1, le=3000, description="Most steps in an epoch.")
    batch: int = Field(14, ge=1, le=33, description="Anchors in a step, in each process.")
    views: int = Field(24, ge=1, le=1000, description="Augmented views of a place with one pass.")
    seed: int = Field(0, ge=0, le=2**31, description="Of every random choice.")
