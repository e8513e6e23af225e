"""Add recordings and places to a map that is open for writing."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vpr_ros.common.errors import VprError
from vpr_ros.common.gps import ENU
from vpr_ros.common.images import encode_keyframe, is_blank
from vpr_ros.maps.database import FILE, Database, Place
from vpr_ros.maps.writing import create_database, link_place
from vpr_ros.settings import Sections
from vpr_ros.techniques.registry import without_code

if TYPE_CHECKING:
    from vpr_ros.sources.frames import Frame


def create_map(folder: Path, recipe: Sections) -> Database:
    database = create_database(folder)
    with database.transaction():
        database.put("recipe", {name: without_code(values) for name, values in recipe.items()})
    return database


def require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        is_map = (folder / FILE).exists()
        hint = "use `vpr map extend`, or --force to replace it" if is_map else "choose another name"
        raise VprError(f"{folder} exists already; {hint}")


class Recording:
    """One pass of one camera, with poses in one coordinate frame. Call it within a transaction."""

    def __init__(
        self, database: Database, name: str, frame_id: str, rig: int | None = None
    ) -> None:
        """`rig` is the first recording of the same drive, by another of the robot's cameras."""
        self.database = database
        self.places: list[int] = []
        self.id = database.execute("SELECT count(*) FROM recordings")[0][0]
        row = self.id, storable(name), frame_id, rig
        database.execute("INSERT INTO recordings VALUES (?, ?, ?, ?)", *row)

    def __len__(self) -> int:
        return len(self.places)

    def add(self, frame: "Frame", image: bytes) -> int:
        """Returns the new place. Those of a robot's other cameras may have come in between."""
        ((place,),) = self.database.execute("SELECT coalesce(max(id) + 1, 0) FROM places")
        pose = frame.pose and json.dumps(frame.pose.values())
        fix = frame.fix and json.dumps(frame.fix)
        self.database.execute(
            "INSERT INTO places (id, recording, name, stamp, pose, fix) VALUES (?, ?, ?, ?, ?, ?)",
            *(place, self.id, storable(frame.name), frame.stamp, pose, fix),
        )
        self.database.execute("INSERT INTO images VALUES (?, ?)", place, image)
        before = self.places[-1] if self.places else None
        link_place(self.database, place, before, image, frame.camera)
        self.places.append(place)
        return int(place)


class Drive:
    """A recording for each of a robot's cameras. Call it within a transaction."""

    def __init__(self, database: Database, name: str, frame_id: str) -> None:
        self.database, self.name, self.frame_id = database, name, frame_id
        self.first = Recording(database, name, frame_id)
        self.others: dict[int, Recording] = {}
        self.stamps: dict[int, int | None] = {}  # of the last place of each of those

    def add(self, frame: "Frame", images: Sequence[bytes | None]) -> int:
        """`images` are from `encode_all`. Returns the place of the first camera."""
        assert images[0]
        place = self.first.add(frame, images[0])
        for index, (other, image) in enumerate(zip(frame.others, images[1:], strict=True), start=1):
            # A slower camera's frame may be the nearest at several moments.
            if other and image and (other.stamp is None or other.stamp != self.stamps.get(index)):
                self.stamps[index] = other.stamp
                if index not in self.others:
                    name = f"{self.name}, camera {index}"
                    self.others[index] = Recording(
                        self.database, name, self.frame_id, self.first.id
                    )
                self.others[index].add(other, image)
        return place

    def earlier_copy(self) -> int | None:
        """An earlier extension of the map with the very same images, stamps and poses.

        Recording 0 is left out: it comes from `build`, so it is no sign of a repeated command.
        """
        ours = range(self.first.places[0], self.first.places[0] + len(self))
        others = self.database.execute(
            "SELECT coalesce(rig, recording) AS first, min(p.id) "
            "FROM places p JOIN recordings r ON r.id = recording WHERE first BETWEEN 1 AND ? "
            "GROUP BY first HAVING count(*) = ?",
            self.first.id - 1,
            len(self),
        )
        for recording, first_place in others:
            pairs = enumerate(ours, start=first_place)
            if all(self._content(theirs) == self._content(place) for theirs, place in pairs):
                return int(recording)
        return None

    def __len__(self) -> int:
        return sum(map(len, (self.first, *self.others.values())))

    def _content(self, index: int) -> tuple[object, ...]:
        place = self.database.place(index)
        pose = None if place.frame_id == ENU else place.pose  # from fixes, which come later
        return place.stamp, pose, pose and place.frame_id, self.database.image(index)


def encode_all(frame: "Frame") -> list[bytes | None]:
    """The image of each camera, to be stored. Another camera's is left out if it is blank."""
    others = (other.load() if other else None for other in frame.others)
    return [
        encode_keyframe(frame.load()),
        *(None if image is None or is_blank(image) else encode_keyframe(image) for image in others),
    ]


def as_place(frame: "Frame", number: int, frame_id: str, recording: int = -1) -> Place:
    """A frame that is on no map."""
    pose = frame.pose.values() if frame.pose else None
    known = frame.name, frame.stamp, pose, frame.fix
    return Place(number, recording, *known, "", frame_id, camera=0, removed=False, rig=recording)


def check_number(database: Database, place: int) -> None:
    if not 0 <= place < len(database):
        raise VprError(f"no place {place}: the map has {len(database)} places, counted from 0")


def storable(name: str) -> str:
    """File names need not be valid UTF-8."""
    return name.encode(errors="replace").decode()
