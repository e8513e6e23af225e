"""The settings of finding loops."""

from pydantic import Field

from vpr_ros.settings import Settings


class LoopSettings(Settings):
    recent: int = Field(
        10, ge=1, le=100_000, description="The fewest keyframes between the two ends of a loop."
    )
