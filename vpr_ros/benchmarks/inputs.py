"""The images and maps that the benchmarks share."""

import shutil
from collections.abc import Callable
from functools import cached_property
from itertools import cycle
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from vpr_ros.benchmarks.generated import with_distractors
from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.localizer import Localizer
from vpr_ros.mapping.build import build_map
from vpr_ros.maps.map import Map
from vpr_ros.matching.base import MatchSettings
from vpr_ros.settings import Compute
from vpr_ros.sources.export import write_folder
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.street import Street

CAMERA = (640, 480)


class Inputs:
    def __init__(
        self,
        scratch: Path,
        compute: Compute,
        folders: tuple[Path, Path] | None,
        sizes: list[int],
        posed: Path | None = None,
        against: Path | None = None,
    ) -> None:
        self.against = against and against.resolve()  # a checkout of another version
        self.posed = posed  # a folder with map/, map.csv, query/ and camera.yaml
        self.scratch, self.compute, self.sizes = scratch, compute, sizes
        self.reference, self.query = folders or self._render()
        self.maps: dict[int, Map] = {}

    @cached_property
    def real(self) -> Map:
        return build_map(open_source(self.reference), self.scratch / "map", compute=self.compute)

    @cached_property
    def frames(self) -> list[Array]:
        return camera_frames(self.query)

    def map(self, places: int = 1000) -> Map:
        if places not in self.maps:
            self.maps[places] = with_distractors(self.real, places, self._new_folder())
        return self.maps[places]

    def map_to_change(self, places: int) -> Path:
        """A large one is not copied. It is made again if another benchmark needs it."""
        if (map := self.map(places)) is self.real:
            return Path(shutil.copytree(map.path, self._new_folder()))
        return self.maps.pop(places).path

    def localizing(self, techniques: str = "") -> Callable[[], object]:
        localizer = Localizer(
            self.map(), MatchSettings.parse({"techniques": techniques}), self.compute
        )
        frames = cycle(self.frames)
        return lambda: localizer.localize(next(frames))

    def _new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch), "map")

    def _render(self) -> tuple[Path, Path]:
        street, positions = Street(300), 1.5 * np.arange(200)
        return (
            write_folder(street.drive(positions), self.scratch / "day"),
            write_folder(street.drive(positions, 0.7, dusk=True), self.scratch / "dusk"),
        )


def camera_frames(source: Path) -> list[Array]:
    frames = zip(range(200), open_source(source).frames, strict=False)
    return [images.resize(frame.load(), CAMERA) for _, frame in frames]
