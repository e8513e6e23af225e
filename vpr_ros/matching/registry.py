"""The matchers, by name."""

from collections.abc import Sequence

from vpr_ros.matching.adaptive.matcher import Adaptive
from vpr_ros.matching.base import Matcher, MatchSettings
from vpr_ros.matching.published.mpf import Mpf
from vpr_ros.matching.published.music import Music
from vpr_ros.matching.published.seqslam import Seqslam
from vpr_ros.matching.published.single import Single
from vpr_ros.matching.route import Route

MATCHERS: dict[str, type[Matcher]] = {
    "adaptive": Adaptive,
    "music": Music,
    "single": Single,
    "seqslam": Seqslam,
    "mpf": Mpf,
}


def create_matcher(route: Route, techniques: Sequence[str], settings: MatchSettings) -> Matcher:
    return MATCHERS[settings.matcher](route, techniques, settings)
