"""Deadlines, commands and map switching, with a clock and answers of the test's own."""

import shutil

import numpy as np
import pytest

from support import PLACES, agreeing
from vpr_ros.common.errors import VprError
from vpr_ros.localizer.deadlines import DISCOVERY, Deadlines
from vpr_ros.localizer.geometry_stage import BLIND
from vpr_ros.localizer.remote import RERANK, Answer
from vpr_ros.localizer.session import Session, SessionState
from vpr_ros.mapping.build import extend_map
from vpr_ros.maps.selection import MapSelection
from vpr_ros.matching.base import MatchSettings
from vpr_ros.sources.keyframes import Motion

DEADLINE = 2.0


class Graph:
    """A session, and the other nodes as it sees them."""

    def __init__(self, map, maps_folder=""):
        self.now, self.keyframe, self.log, self.requests = 0.0, 0, [], []
        self.service_is_up, self.cancelled = True, 0
        deadlines = Deadlines(DEADLINE, lambda: self.now, self.log.append, self.is_back)
        maps = MapSelection(str(map), str(maps_folder))
        self.session = Session(maps, MatchSettings(), self, deadlines)
        self.session.ready = True

    def is_back(self, name):
        self.log.append(f"{name} is back")

    def is_ready(self):
        return self.service_is_up

    def request(self, answer, candidates, on_reply):
        self.requests.append((candidates, on_reply))
        return self.cancel

    def cancel(self):
        self.cancelled += 1

    def start(self, blank=False):
        self.keyframe += 1
        self.session.start(self.keyframe, [None if blank else BLIND], Motion(), next_within=3)
        return self.session.advance()

    def score(self, *techniques, place=10, keyframe=None, history=(), places=PLACES):
        scores = np.random.default_rng(place).standard_normal(places).astype(np.float32)
        scores[place] += 12
        for name in techniques:
            answer = Answer(keyframe or self.keyframe, history, scores, local_features=b"")
            self.session.stages[0].receive(name, answer)
        return self.session.advance()

    def reply(self, place=10):
        candidates, on_reply = self.requests.pop()
        on_reply(None if place is None else agreeing(np.where(candidates == place, 0.3, 0.01)))
        return self.session.advance()

    def wait(self, seconds):
        self.now += seconds
        return self.session.advance()

    def frame(self, place):
        self.start()
        self.score("sce", "hog", place=place)
        return self.reply(place)


@pytest.fixture
def graph(street_map):
    return Graph(street_map)


def test_a_match_waits_for_every_technique_and_for_the_service(graph):
    assert not graph.start() and not graph.score("hog") and not graph.requests
    assert not graph.score("sce") and not graph.wait(DEADLINE - 0.1)
    match = graph.reply()
    assert (match.place, match.techniques, match.reranked) == (10, ["sce", "hog"], True)
    assert match.estimate.pose.position[0] == pytest.approx(15, abs=0.5) and not graph.log


def test_the_first_keyframe_waits_for_nodes_that_dds_has_yet_to_introduce(graph):
    graph.session.begin()
    assert not graph.start() and not graph.score("sce")
    assert not graph.wait(DISCOVERY + DEADLINE - 0.1) and not graph.score("hog")
    assert graph.reply().techniques == ["sce", "hog"] and not graph.log


def test_after_the_first_match_the_deadline_is_the_usual_one(graph):
    graph.session.begin()
    assert graph.frame(10) and not graph.start()
    assert graph.wait(DEADLINE + 0.1) and graph.log == ["hog", "sce"]


def test_scores_may_come_before_their_keyframe_and_old_ones_do_not_count(graph):
    graph.score("sce", "hog", keyframe=1)
    graph.start()
    assert graph.reply().place == 10
    assert not graph.start() and not graph.requests


def test_a_blank_frame_waits_for_nobody(graph):
    assert graph.start(blank=True).place == -1 and not graph.log


def test_a_silent_technique_is_left_out_until_it_answers_in_time(graph):
    graph.start()
    assert not graph.score("hog") and graph.wait(DEADLINE + 0.1).techniques == ["hog"]
    graph.score("sce")  # too late to be back
    graph.start()
    assert graph.score("hog").techniques == ["hog"] and graph.log == ["sce"]
    graph.score("sce")
    assert graph.log == ["sce", "sce is back"]
    graph.start()
    assert not graph.score("hog")


def test_with_no_technique_at_all_there_is_still_an_answer(graph):
    for _ in range(2):
        assert not graph.start() and graph.wait(DEADLINE + 0.1).place == -1
    assert graph.log == ["hog", "sce"]


def test_a_silent_service_is_left_out_and_asked_again_without_waiting(graph):
    graph.start()
    graph.score("sce", "hog")
    assert not graph.wait(DEADLINE + 0.1).reranked and graph.cancelled == 1
    graph.start()
    assert not graph.score("sce", "hog").reranked and len(graph.requests) == 2
    graph.start()
    assert graph.score("sce", "hog") and len(graph.requests) == 2, "one request at a time"
    graph.reply()
    assert graph.log == [RERANK, f"{RERANK} is back"] and graph.frame(10).reranked


def test_a_service_that_refuses_or_is_absent_only_costs_the_reranking(graph):
    graph.start()
    graph.score("sce", "hog")
    assert not graph.reply(None).reranked
    graph.service_is_up = False
    graph.start()
    assert graph.score("sce", "hog").place == 10


def test_the_reply_for_an_abandoned_keyframe_gives_no_match(graph):
    graph.start()
    graph.score("sce", "hog")
    graph.session.reset()
    assert not graph.reply()


def test_the_state_follows_matches_commands_and_the_camera(graph):
    session = graph.session
    assert session.state is SessionState.LOST
    assert graph.frame(10).accepted and session.state is SessionState.TRACKING
    graph.wait(3.1)
    assert session.state is SessionState.LOST
    graph.start()
    assert session.state is SessionState.LOST, "until a match is accepted again"
    graph.frame(11)
    session.reset(paused=True)
    assert session.state is SessionState.PAUSED
    session.reset(paused=False)
    assert session.state is SessionState.LOST


def test_a_switch_that_fails_changes_nothing(street_map, light_map, tmp_path):
    shutil.copytree(light_map, tmp_path / "light")
    shutil.copytree(street_map, tmp_path / "street")
    session = Graph(street_map, maps_folder=tmp_path).session
    for name, cause in [("light", "technique 'sce'"), ("absent", "no map"), ("..", "not under")]:
        with pytest.raises(VprError, match=cause):
            session.switch(name)
        assert (session.map.path, session.map_name) == (street_map, "")
    session.restore("street", paused=False)
    assert (session.map.path, session.paused) == (tmp_path / "street", False)
    with pytest.raises(VprError):
        session.restore("absent", paused=False)
    assert session.paused


def test_a_revision_is_taken_up_once_every_technique_has_it(street_map, street, tmp_path):
    graph = Graph(map := shutil.copytree(street_map, tmp_path / "map"))
    graph.service_is_up = False
    history = extend_map(map, street.drive([3, 9])).history
    revised = {"history": history, "places": PLACES + 2, "place": PLACES + 1}
    graph.start()
    graph.score("hog", **revised)
    assert graph.score("sce").place < PLACES and not graph.session.follow_revision()
    graph.start()
    graph.score("sce", "hog", **revised)
    assert graph.session.follow_revision()
    graph.start()
    assert graph.score("sce", "hog", **revised).place == PLACES + 1


def test_scores_of_a_copy_that_was_extended_apart_are_of_no_use(light_map, street, tmp_path):
    ours, theirs = (
        extend_map(shutil.copytree(light_map, tmp_path / str(x)), street.drive([x])) for x in (3, 9)
    )
    session, scores = Graph(ours.path).session, np.zeros(PLACES + 1)
    assert ours.id == theirs.id and session.can_use(Answer(1, ours.history, scores, b""))
    assert not session.can_use(Answer(1, theirs.history, scores, b""))
