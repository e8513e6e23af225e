"""Which map a running node works on: the one it was started with, or one that it is switched to."""

from pathlib import Path

from vpr_ros.common.errors import VprError
from vpr_ros.maps.database import Database
from vpr_ros.maps.locks import wait_for_index
from vpr_ros.maps.manifest import read_manifest
from vpr_ros.maps.map import Map


def open_finished(path: str | Path) -> Map:
    """Open a map once no process is computing its descriptors."""
    if not path:
        raise VprError("no map was given; set the parameter map")
    wait_for_index(path)
    return Map(path)


class MapSelection:
    def __init__(self, first: str, maps_folder: str = "") -> None:
        self.first, self.maps_folder = first, maps_folder

    def open(self, name: str) -> Map:
        """The map `name` under `maps_folder`, or with no name the first map."""
        path = self._under_maps_folder(name) if name else self.first
        # A node need not wait for a writer, as it takes up the next revision by itself.
        has_descriptors = path and read_manifest(Database(Path(path).expanduser()))
        return Map(path) if has_descriptors else open_finished(path)

    def revised(self, map: Map) -> Map | None:
        """The same map, if its folder now holds another revision and that opens."""
        try:
            manifest = read_manifest(Database(map.path))  # anew, as rsync replaces the file
            if manifest and manifest["id"] == map.id and manifest["history"] != map.history:
                return Map(map.path)
        except (VprError, OSError):  # as while only some of its files have been copied
            pass
        return None

    def _under_maps_folder(self, name: str) -> str:
        if not self.maps_folder:
            raise VprError("switching is off until the parameter maps_folder is set")
        root = Path(self.maps_folder).expanduser().resolve()
        if "\0" in name or root not in (path := (root / name).resolve()).parents:
            raise VprError(f"'{name}' is not under maps_folder")
        return str(path)
