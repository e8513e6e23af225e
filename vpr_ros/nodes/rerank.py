"""The rerank service."""

import time

import numpy as np

from vpr_ros.common.arrays import top, zscore
from vpr_ros.common.errors import VprError, one_line, unknown
from vpr_ros.common.scores import PlaceScores, usual, worth_scoring
from vpr_ros.maps.map import Map
from vpr_ros.matching import route
from vpr_ros.matching.base import MatchSettings, combine
from vpr_ros.msg import Correspondences
from vpr_ros.nodes.base import MapNode
from vpr_ros.nodes.conversions import packed
from vpr_ros.nodes.parameters import RerankParameters
from vpr_ros.retrieval.retriever import Observation, Retriever
from vpr_ros.settings import read_sections
from vpr_ros.sources.messages import Message, decode_image
from vpr_ros.srv import Rerank
from vpr_ros.verification.reranker import Reranker

COLUMNS = ("query_x", "query_y", "place_x", "place_y", "strength")


class RerankNode(MapNode[RerankParameters]):
    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.create_service(Rerank, "vpr/rerank", self.on_request)

    def load(self, map: Map) -> None:
        self.rerankers = {
            name: Reranker([map.arrays(name)["local"]], self.params)
            for name in map.techniques
            if map.local_technique([name])
        }
        if not self.rerankers:
            raise VprError(f"the map {map.path} has no local features; build it with sce")
        for reranker in self.rerankers.values():  # the first pass loads libraries
            reranker.score(np.array(reranker.parts[0][0]), np.array([0]))
        self.is_kept = np.zeros(len(map), bool)  # whether a place was not removed
        self.is_kept[route.stored_order(map.arrays(route.GROUP))] = True
        self.retrievers: dict[str, Retriever] = {}  # only clients that send images need a backbone

    def on_request(self, request: Rerank.Request, response: Rerank.Response) -> Rerank.Response:
        start = time.monotonic()
        try:
            self.rank(request, response)
            response.success = True
        except (VprError, OSError) as error:
            response.message = one_line(error)
        self.worked_since(start)
        return response

    def rank(self, request: Rerank.Request, response: Rerank.Response) -> None:
        if request.map_id not in ("", self.map.id):
            raise VprError(f"the request is for the map {request.map_id}, not {self.map.id}")
        if request.revision_id and not self.map.shares_fit_with(request.revision_id):
            self.follow_revision()
            if not self.map.shares_fit_with(request.revision_id):
                raise VprError("the features are of another revision of the map")
        technique = self.technique_of(request)
        reranker = self.rerankers[technique]
        places = np.frombuffer(request.candidates, np.int32)
        globally: PlaceScores | None = None
        if request.local_features:
            query = np.frombuffer(request.local_features, np.int8)
        else:
            seen = self.observe(request.image, technique)
            assert seen.local is not None
            globally, query = seen.scores, seen.local
            if not len(places):
                places = worth_scoring([globally])
                places = places[self.is_kept[places]]
                places = places[top(globally[places], MatchSettings().candidates)]
        consensus = reranker.score(query, places)
        scores = consensus.score
        if globally is not None:
            scores = combine(zscore(globally[places], among=usual(globally)), consensus.score)
        order = np.argsort(-scores, kind="stable")
        response.places, response.scores = packed(places[order], "i"), packed(scores[order], "f")
        response.consensus = packed(consensus.score[order], "f")
        response.distinctive = packed(consensus.distinctive[order], "f")
        for place in response.places[: request.explain]:
            pairs = reranker.correspondences(query, place)
            columns = {name: packed(pairs[:, i], "f") for i, name in enumerate(COLUMNS)}
            response.correspondences.append(Correspondences(place=place, **columns))

    def technique_of(self, request: Rerank.Request) -> str:
        """Features can only be compared with those of the same technique."""
        first, *others = self.rerankers
        if request.technique and request.technique not in self.rerankers:
            raise unknown("technique with local features", request.technique, self.rerankers)
        if others and request.local_features and not request.technique:
            raise VprError(f"set technique: the features may be of {' or '.join(self.rerankers)}")
        return str(request.technique or first)

    def observe(self, message: Message, technique: str) -> Observation:
        if not message.encoding:
            raise VprError("the request has neither an image nor local features")
        image = self.map.prepare(decode_image(message))
        if technique not in self.retrievers:
            sections = read_sections(self.params.technique_config)
            self.retrievers[technique] = Retriever(self.map, technique, self.params, sections)
        return self.retrievers[technique].observe(image)

    def health(self) -> tuple[str, dict[str, object]]:
        return "", {"device": next(iter(self.rerankers.values())).device}
