"""What speaks for a spot, besides the filter's belief in it."""

import math

import numpy as np

from vpr_ros.arrays import Array
from vpr_ros.matching.belief import SPEEDS, STEADY, Belief
from vpr_ros.matching.calibration import Signs, log_odds, probability
from vpr_ros.matching.route import Route

MEMORY = 0.88  # of the means along the track, per frame
MIN_EVIDENCE = 0.9  # about two standard deviations
MAX_DROP = 0.55  # of the track's mean evidence, that a frame must reach
MAX_FADE = 1.0  # below the usual log of NCGM's score, a match is taken for a look-alike


class Witness:
    def __init__(self, route: Route) -> None:
        self.route = route
        self.means = self.latest = np.zeros(4)
        self.usual = 0.0  # the log of what true matches score today

    def testify(
        self, spot: int, prior: Belief, posterior: Belief, evidence: Array, consensus: Array
    ) -> tuple[Signs, bool]:
        """The signs, and whether this very frame confirms the spot.

        `evidence` and the log of `consensus` are given for each spot of the beliefs.
        """
        route, twins = self.route, self.route.twins[spot]
        visits = route.line[[spot, *twins[twins >= 0]]]
        distance = np.abs(route.line[posterior.spots] - visits[:, None]).min(0)
        close, far = distance <= 2, distance > 5
        here, rival = _squash(evidence[close].max()), _squash(evidence[far].max(initial=2))
        raw, raw_rival = consensus[close].max(), consensus[far].max(initial=consensus.min())
        typical = np.sort(consensus)[len(consensus) // 2]
        now = np.array([here, raw, raw - typical, math.exp(raw) - math.exp(raw_rival)])
        # The means carry over only as far as this is the same track.
        self.expected = prior.mass[close].sum()
        kept = MEMORY * probability(log_odds(self.expected) + 2)
        self.latest = now + (self.means - now) * kept
        mean_evidence, mean_raw, contrast, lead = self.latest.tolist()

        speeds = posterior.mass[close].sum(0) + 1e-300
        signs = Signs(
            near=log_odds(total := speeds.sum()),
            wide=log_odds(posterior.mass[~far].sum()),
            moving=speeds[SPEEDS != 0].sum() / total,
            steady=speeds[STEADY].sum() / total,
            linked=route.strength[np.arange(spot - 2, spot + 2) % len(route)].min(),
            unrivalled=max(here - rival - 0.5, 0),
            evidence=mean_evidence,
            plausible=min(mean_raw, 0),
            contrast=min(contrast, 1),
            lead=min(lead, 1),
        )
        least = max(MIN_EVIDENCE, MAX_DROP * mean_evidence)
        as_usual = raw >= self.usual - MAX_FADE or not consensus.any()
        return signs, _squash(evidence[distance <= 1].max()) >= least and as_usual

    def remember(self, accepted: bool) -> None:
        """Let the last frame count."""
        self.means = self.latest
        self.usual += (0.1 if accepted else 0.01) * (self.latest[1] - self.usual)


def _squash(z: float) -> float:
    return math.asinh(z / 2)
