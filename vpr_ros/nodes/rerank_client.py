"""The rerank service, as the pipeline's remote stage."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.task import Future

from vpr_ros.common.arrays import Array
from vpr_ros.common.consensus import Consensus
from vpr_ros.localizer.remote import RERANK, Answer
from vpr_ros.nodes.base import VprNode
from vpr_ros.nodes.conversions import packed
from vpr_ros.srv import Rerank


class RerankClient:
    def __init__(self, node: VprNode[Any], after_reply: Callable[[], None]) -> None:
        self.node, self.after_reply = node, after_reply
        self.client = node.create_client(Rerank, "vpr/rerank")
        self.map_id = ""

    def is_ready(self) -> bool:
        return bool(self.client.service_is_ready())

    def request(
        self, answer: Answer, candidates: Array, on_reply: Callable[[Consensus | None], None]
    ) -> Callable[[], None]:
        request = Rerank.Request(map_id=self.map_id, revision_id=answer.history[-1])
        request.candidates, request.local_features = packed(candidates, "i"), answer.local_features
        request.technique = answer.technique
        future = self.client.call_async(request)

        def on_done(future: Future) -> None:
            on_reply(self._consensus(future.result(), candidates))
            self.after_reply()

        future.add_done_callback(on_done)
        return partial(self.client.remove_pending_request, future)

    def _consensus(self, reply: Any, candidates: Array) -> Consensus | None:
        """In the order of `candidates`; the reply has the best first."""
        if not reply.success:
            self.node.warn(f"{RERANK} refused: {reply.message}")
            return None
        rows = np.empty(len(candidates), int)
        rows[candidates.argsort()] = np.argsort(reply.places)
        return Consensus(np.take(reply.consensus, rows), np.take(reply.distinctive, rows))
