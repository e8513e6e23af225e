"""What counts as right, and the named data sets."""

from typing import NamedTuple

from pydantic import Field

from vpr_ros.settings import Settings


class TruthOptions(Settings):
    tolerance: int = Field(1, ge=0, le=10_000, description="Frames around the same index.")
    truth: str = Field("", description="A list of query, reference pairs, or a loop matrix.")
    radius: float = Field(0, ge=0, le=1e6, description="Metres between poses; 0 uses no poses.")
    heading: float = Field(180, gt=0, le=180, description="With a radius: most degrees of turn.")
    recent: int = Field(
        10, ge=1, le=100_000, description="For a route against itself: frames too recent to match."
    )


class Dataset(NamedTuple):
    reference: str  # sub-folders
    query: str
    truth: dict[str, float]


DATASETS = {
    "nordland-winter": Dataset("summer", "winter", {"tolerance": 1}),
    "nordland-fall": Dataset("summer", "fall", {"tolerance": 1}),
    "berlin": Dataset("ref", "query", {"tolerance": 1}),
    "night-right": Dataset("day_left", "night_right", {"tolerance": 1}),
    "st-lucia": Dataset("ref", "query", {"tolerance": 2}),
    "17-places": Dataset("ref", "query", {"tolerance": 5}),
    "corridor": Dataset("ref", "query", {"tolerance": 2}),
    "msls": Dataset("database", "query", {"radius": 25, "heading": 40}),
    "pitts30k": Dataset("database", "queries", {"radius": 25}),
    "tokyo247": Dataset("database", "queries", {"radius": 25}),
}
