"""The scores of one image against a map. A large map has a `Shortlist` in place of an array."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from vpr_ros.common.arrays import Array, top

SMALL_MAP = 2048  # places. Up to here, it takes no longer to score them all
SHORTLISTED = 100  # places of a large map, by each technique
MIN_SAMPLE = 256  # places. The spread of their scores is that of the map's, to within 7%
GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples have no period


@dataclass(frozen=True)
class Shortlist:
    """Knows the best places. Any are scored when they are asked for, as `scores[places]`."""

    count: int  # of the map's places
    best: Array
    score: Callable[[Array], Array]  # some places, exactly
    estimate: Callable[[], Array]  # all places, roughly

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, places: Array) -> Array:
        return self.score(places)


PlaceScores = Array | Shortlist  # higher is more similar
Scores = dict[str, PlaceScores]  # of each technique


def sample_of(count: int) -> Array:
    """The places that show what usual scores are: all, or evenly spread ones of a large map.

    As a map grows, its sample mostly only grows at the end.
    """
    stride = 1 if count <= SMALL_MAP else 2 ** int(np.log2(count / MIN_SAMPLE))
    starts = np.arange(0, count, stride)
    # The places of several cameras take turns, and even steps might all fall on those of one.
    places = starts + (GOLDEN_RATIO * starts).astype(int) % stride
    return np.asarray(places[places < count])


def usual(scores: PlaceScores) -> Array:
    """Those of the sample."""
    return scores[sample_of(len(scores))]


def best_of(scores: PlaceScores) -> Array:
    return scores.best if isinstance(scores, Shortlist) else top(scores, SHORTLISTED)


def worth_scoring(scores: Iterable[PlaceScores], *more: Array) -> Array:
    """Ascending: all places, or on a large map the best of each of `scores`, and `more`."""
    first, *others = scores
    if len(first) <= SMALL_MAP:
        return np.arange(len(first))
    return np.unique(np.concatenate([*map(best_of, (first, *others)), *more]))


def everywhere(scores: PlaceScores) -> Array:
    """For methods that need a score for every place. On a large map, most are estimates."""
    if not isinstance(scores, Shortlist):
        return scores
    values = scores.estimate()
    values[scores.best] = scores[scores.best]
    return values


def selected(scores: PlaceScores, places: Array, row_of: Callable[[Array], Array]) -> PlaceScores:
    """`scores[places]`. `row_of` gives the row of a place in that, or a negative number."""
    if not isinstance(scores, Shortlist) or len(places) <= SMALL_MAP:
        return scores[places]
    rows = row_of(scores.best)
    best = rows[rows >= 0] if (rows >= 0).any() else sample_of(len(places))
    return Shortlist(
        len(places), best, lambda rows: scores[places[rows]], lambda: everywhere(scores)[places]
    )


def joined(first: PlaceScores, second: PlaceScores) -> PlaceScores:
    """For the places of one map, and then those of another."""
    if not (isinstance(first, Shortlist) or isinstance(second, Shortlist)):
        return np.concatenate([first, second])

    def score(places: Array) -> Array:
        are_first = places < len(first)
        values = np.empty(len(places), np.float32)
        values[are_first] = first[places[are_first]]
        values[~are_first] = second[places[~are_first] - len(first)]
        return values

    def estimate() -> Array:
        return np.append(everywhere(first), everywhere(second))

    best = np.append(best_of(first), len(first) + best_of(second))
    return Shortlist(len(first) + len(second), best, score, estimate)
