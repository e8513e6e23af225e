"""SIC, MuSIC, SeqSLAM and MPF against plain versions of themselves."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import step
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.published.music import Sic
from vpr_ros.matching.registry import MATCHERS, create_matcher
from vpr_ros.matching.route import Route

seeds = st.integers(0, 1000)


def run(name, scores, **settings):
    """`scores` is (frames, techniques, places)."""
    names = list("abcd"[: scores.shape[1]])
    matcher = create_matcher(
        Route.straight(scores.shape[2]), names, MatchSettings(matcher=name, **settings)
    )
    return [step(matcher, dict(zip(names, frame, strict=True))) for frame in scores]


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def plain_sic(scores, top_k, past, window):
    z = [(s - s.mean()) / s.std() for s in scores]
    thetas = {}
    for k in np.argsort(-scores[-1])[:top_k]:
        thetas[k] = 0
        for f in range(min(past + 1, len(z))):
            inside = [n for n in range(k - f - window, k - f + window + 1) if 0 <= n < len(z[0])]
            thetas[k] += max((z[-1 - f][n] for n in inside), default=0)
    return thetas


@given(seeds, st.integers(2, 30), st.integers(1, 35), st.integers(0, 6), st.integers(0, 2))
def test_music_is_equations_1_to_3(seed, places, top_k, past, window):
    scores = noise(seed, 10, 2, places)
    for q, decision in enumerate(run("music", scores, top_k=top_k, history=past, window=window)):
        thetas = {t: plain_sic(scores[: q + 1, i], top_k, past, window) for i, t in enumerate("ab")}
        best = max(max(each.values()) for each in thetas.values())
        assert decision.score == pytest.approx(best, abs=1e-3)
        assert thetas[decision.technique][decision.place] == pytest.approx(best, abs=1e-3)


def test_sic_on_a_worked_example():
    """A lone peak among ten has z = 3, and the rest -1/3. Two peaks have z = 2, the rest -1/2."""
    sic = Sic(places=10, past=2, window=1)
    for peaks in ([1], [2], [3, 8]):
        sic.push(np.isin(np.arange(10), peaks).astype(np.float32))
    assert sic.consistency(np.array([3, 8])) == pytest.approx([2 + 3 + 3, 2 - 1 / 3 - 1 / 3])


@pytest.mark.parametrize("name", MATCHERS)
@pytest.mark.parametrize("places", [1, 2, 30])
@pytest.mark.parametrize("value", [0.0, 0.3])
def test_constant_scores_and_tiny_maps_give_numbers(name, places, value):
    for decision in run(name, np.full((25, 2, places), value, np.float32)):
        assert 0 <= decision.place < places
        assert math.isfinite(decision.score + decision.speed) and 0 <= decision.confidence <= 1
        assert not decision.accepted


@given(seeds, st.integers(13, 30))
def test_seqslam_equals_a_plain_version(seed, places):
    scores = noise(seed, 24, 1, places)
    around = [[row[max(n - 5, 0) : n + 6] for n in range(places)] for row in scores[:, 0]]
    z = [
        [(v - a.mean()) / a.std() for v, a in zip(*pair, strict=True)]
        for pair in zip(scores[:, 0], around, strict=True)
    ]
    decisions = run("seqslam", scores)
    for q in (0, 7, 23):
        sums = [
            max(
                sum(z[q - f][m] for f in range(min(q + 1, 20)) if (m := n - round(slope * f)) >= 0)
                for slope in (0.8, 0.9, 1.0, 1.1, 1.2)
            )
            for n in range(places)
        ]
        assert sums[decisions[q].place] == pytest.approx(max(sums), abs=1e-3)


def plain_emission(vectors):
    scaled = [(v - v.min()) / (v.max() - v.min()) * 0.999 for v in vectors]
    scaled = [np.where(v < 0.5, 0.001, v) for v in scaled]
    votes = [v.argmax() for v in scaled]
    support = [sum(abs(a - b) <= 20 for b in votes) for a in votes]
    if 1 < max(support) < len(votes):
        scaled.pop(np.argmin([v[votes[np.argmax(support)]] for v in scaled]))
    return sum(map(np.log, scaled))


@given(seeds)
def test_mpf_equals_viterbi_with_a_full_transition_matrix(seed):
    scores = noise(seed, 26, 4, 90)
    emissions = [plain_emission(frame) for frame in scores]
    ratios = [e.max() / e[np.abs(np.arange(90) - e.argmax()) > 20].max() for e in emissions]
    forward = np.arange(90) - np.arange(90)[:, None]
    transition = np.log(np.where((forward >= 0) & (forward <= 5), 1, 0.001))
    for q, decision in enumerate(run("mpf", scores)):
        oldest = max(q - 19, 0)
        gains = {t: ratios[t - 1] - ratios[t] for t in range(oldest + 1, q - 3)}
        start = max(gains, key=gains.get) if max(gains.values(), default=0) >= 0.1 else oldest
        total = emissions[start]
        for emission in emissions[start + 1 : q + 1]:
            total = (total[:, None] + transition).max(0) + emission
        assert total[decision.place] == pytest.approx(total.max(), abs=1e-3)
