"""Many tests use the same images. Within one run, the slowest pure functions remember results."""

import hashlib
from collections import OrderedDict
from functools import cache, lru_cache

from vpr_ros.networks import runtime
from vpr_ros.sources.street import Street

REMEMBERED_OUTPUTS = 4000  # of the backbone, at 0.3 MB each
REMEMBERED_VIEWS = 300  # of the street, at 0.9 MB each


def remember_backbone(monkeypatch):
    """By the file of the export, whose name has the weights and the precision."""
    load, outputs = cache(runtime.onnx_runner), OrderedDict()

    def onnx_runner(file, compute):
        # On shared cores, a second thread would mostly spin.
        session = load(file, compute.model_copy(update={"threads": 1}))
        if not file.name.startswith("dinov2"):
            return session

        def run(image):
            key = file, hashlib.sha1(image.tobytes()).digest()
            outputs[key] = output = outputs.pop(key, None) or session(image)
            if len(outputs) > REMEMBERED_OUTPUTS:
                outputs.popitem(last=False)
            return [each.copy() for each in output]

        return run

    monkeypatch.setattr(runtime, "onnx_runner", onnx_runner)


def remember_street(monkeypatch):
    render = lru_cache(REMEMBERED_VIEWS)(Street.view)

    def view(street, x, y=0.0, dusk=False):
        return render(street, float(x), float(y), dusk).copy()

    monkeypatch.setattr(Street, "view", view)
