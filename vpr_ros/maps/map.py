"""A map, opened for reading."""

from pathlib import Path
from typing import Any, TypedDict

from vpr_ros.arrays import Array, Arrays
from vpr_ros.errors import VprError, unknown
from vpr_ros.maps import arrays
from vpr_ros.maps.database import Database, Place
from vpr_ros.matching.route import Route


class Built(TypedDict):
    """How one technique's descriptors were made."""

    settings: dict[str, Any]
    weights: str
    origin: str


class Manifest(TypedDict):
    id: str
    places: int
    size: list[int]  # to which queries are shrunk first
    techniques: dict[str, Built]
    arrays: arrays.Records


def index_folder(folder: Path, manifest: Manifest) -> Path:
    return folder / f"index-{Path(manifest['id']).name}"


class Map:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.database = Database(self.path)
        manifest: Manifest | None = self.database.get("manifest")
        if manifest is None:
            raise VprError(f"the map has no descriptors yet; run `vpr map update {self.path}`")
        self.manifest, self.id, self.techniques = manifest, manifest["id"], manifest["techniques"]
        self.size = manifest["size"][0], manifest["size"][1]
        self.pending = len(self.database) - len(self)  # recorded, but without descriptors
        if self.pending < 0:
            raise self.database.damaged("places were deleted")
        folder, records = index_folder(self.path, manifest), manifest["arrays"]
        try:
            arrays.verify(folder, records)
        except VprError as error:
            raise self.database.damaged(f"{error}; `vpr map update` makes it anew") from None
        # All are mapped now, so they outlive an update by another process.
        groups = {name.rpartition("/")[0] for name in records}
        self._arrays = {group: arrays.load(folder, records, group) for group in groups}
        self.route = Route(**self.arrays("route"))

    def __len__(self) -> int:
        return self.manifest["places"]

    def bytes(self) -> int:
        return sum(file.stat().st_size for file in self.path.rglob("*") if file.is_file())

    def arrays(self, group: str) -> Arrays:
        return self._arrays.get(group, {})

    def select(self, names: list[str]) -> list[str]:
        """These techniques, or all."""
        for name in names:
            if name not in self.techniques:
                raise VprError(
                    f"the map {self.path}: {unknown('technique', name, self.techniques)}"
                )
        return names or list(self.techniques)

    def local_technique(self, among: list[str]) -> str | None:
        return next((name for name in among if "local" in self.arrays(name)), None)

    def place(self, index: int) -> Place:
        return self.database.places(index, index + 1)[0]

    def places(self) -> list[Place]:
        return self.database.places(0, len(self))

    def image(self, index: int) -> Array:
        return self.database.pixels(index)
