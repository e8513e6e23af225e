"""One revision of a map, opened for reading. It stays whole while a writer makes the next."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.camera import Camera
from vpr_ros.common.errors import VprError, unknown
from vpr_ros.common.gps import Fix, Projection
from vpr_ros.common.masking import Mask, prepared
from vpr_ros.maps import arrays
from vpr_ros.maps import mask as stored_mask
from vpr_ros.maps.database import ORIGIN, Database, Place
from vpr_ros.maps.manifest import Manifest, read_manifest
from vpr_ros.maps.points import GROUP, StoredPoints

MIN_COSINE_OF_SAME_CAMERA = 0.7  # between two optical axes, which is 45°


def index_folder(folder: Path, manifest: Manifest) -> Path:
    """Whatever a map from elsewhere says, this lies in the map's own folder."""
    return folder / f"index-{Path(manifest['index']).name}"


class Map:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.database = Database(self.path)
        self.manifest, self._arrays = self._open_current_revision()
        self.id, self.history = self.manifest["id"], self.manifest["history"]
        self.revision = len(self.history)
        self.techniques = self.manifest["techniques"]
        self.size = self.manifest["size"][0], self.manifest["size"][1]
        self.points = StoredPoints(self.arrays(GROUP))
        self.pending = len(self.database) - len(self)  # recorded, but without descriptors
        if self.pending < 0:
            raise self.database.damaged("places were deleted")

    def __len__(self) -> int:
        """Removed places count, as they keep their numbers."""
        return self.manifest["places"]

    def shares_places_with(self, history: Sequence[int]) -> bool:
        """Whether that is an earlier, the same or a later revision of this very copy."""
        return bool(history) and all(
            ours == theirs for ours, theirs in zip(self.history, history, strict=False)
        )

    def shares_fit_with(self, revision_id: int) -> bool:
        """Whether descriptors of that entry of a `history` can be compared with this map's."""
        return revision_id in self.history[self.manifest["fit"]["revision"] - 1 :]

    @property
    def fit_id(self) -> int:
        """The entry of `history` at which the techniques were last fitted."""
        return self.history[self.manifest["fit"]["revision"] - 1]

    def bytes(self) -> int:
        return sum(file.stat().st_size for file in self.path.rglob("*") if file.is_file())

    def arrays(self, group: str) -> Arrays:
        return self._arrays.get(group, {})

    @cached_property
    def mask(self) -> Mask | None:
        """Of the pixels that show no place."""
        return stored_mask.from_arrays(self.arrays(stored_mask.GROUP))

    @cached_property
    def projection(self) -> Projection | None:
        """Between fixes and the frame ENU, if the map has poses from fixes."""
        origin = self.database.get(ORIGIN)
        return Projection(Fix(*origin)) if origin else None

    def prepare(self, image: Array) -> Array:
        """From a camera's BGR image to the one that techniques describe."""
        return prepared(image, self.mask, self.size)

    def select(self, names: list[str]) -> list[str]:
        """These techniques, or all."""
        for name in names:
            if name not in self.techniques:
                raise VprError(
                    f"the map {self.path}: {unknown('technique', name, self.techniques)}"
                )
        return names or list(self.techniques)

    def local_technique(self, among: list[str]) -> str | None:
        """The one that has local features, for re-ranking."""
        return next((name for name in among if "local" in self.arrays(name)), None)

    def place(self, index: int) -> Place:
        return self.database.place(index)

    def places(self) -> list[Place]:
        """By their numbers, and so with those that were `removed`."""
        return self.database.places(0, len(self))

    def kept_places(self) -> list[Place]:
        """Without those that were removed, recording by recording."""
        kept = (place for place in self.places() if not place.removed)
        return sorted(kept, key=lambda place: place.recording)

    def label(self, index: int) -> str:
        """That of the place itself, or of one nearby whose label has a radius."""
        return self.database.label_of(self.place(index))

    def camera(self, index: int) -> Camera:
        """Of a place, with the calibration scaled to its stored image."""
        return self.database.camera(self.place(index).camera)

    def likely_camera(self, matched: Camera) -> Camera:
        """Of a query that says nothing of its own, and matches a place of the camera `matched`.

        If that looks another way than the map's first camera, the robot has rather turned round.
        """
        first = self._first_camera
        if matched.mounting == first.mounting:
            return matched
        cosine = matched.in_base.matrix[:, 2] @ first.in_base.matrix[:, 2]
        return matched if cosine > MIN_COSINE_OF_SAME_CAMERA else first

    def image(self, index: int) -> Array:
        """8-bit BGR, (H, W, 3)."""
        return self.database.pixels(index)

    @cached_property
    def _first_camera(self) -> Camera:
        return self.camera(self.database.first_kept_place())

    def _open_current_revision(self) -> tuple[Manifest, dict[str, Arrays]]:
        """All arrays are mapped now, so they outlive their deletion by `vpr map update`."""
        manifest = read_manifest(self.database)
        if manifest is None:
            raise VprError(f"the map has no descriptors yet; run `vpr map update {self.path}`")
        folder, records = index_folder(self.path, manifest), manifest["arrays"]
        try:
            arrays.verify(folder, records)
            groups = {name.rpartition("/")[0] for name in records}
            return manifest, {group: arrays.load(folder, records, group) for group in groups}
        except (VprError, FileNotFoundError) as error:
            if read_manifest(self.database) != manifest:  # an update has just replaced them
                return self._open_current_revision()
            raise self.database.damaged(f"{error}; `vpr map update` makes it anew") from None
