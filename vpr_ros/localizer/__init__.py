"""The pipeline: a frame in, a match with its pose out."""

from vpr_ros.localizer.localizer import Localizer
from vpr_ros.localizer.match import Match

__all__ = ["Localizer", "Match"]
