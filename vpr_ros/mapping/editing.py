"""An edit changes the database and the arrays that depend on it, both in one commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from vpr_ros.common.errors import VprError
from vpr_ros.mapping import publishing
from vpr_ros.mapping.checkpoint import Checkpoint
from vpr_ros.mapping.survey import survey
from vpr_ros.maps import locks, points
from vpr_ros.maps.arrays import ArrayWriter
from vpr_ros.maps.database import Database, Place
from vpr_ros.maps.map import Map, index_folder
from vpr_ros.maps.writing import opened_for_writing
from vpr_ros.matching import route
from vpr_ros.networks.hardware import device_of
from vpr_ros.retrieval.indexes import stored_indexes
from vpr_ros.settings import Compute, cores

# Changed pages that SQLite holds in memory, or 64 MB. Once it writes any, readers have to wait.
HELD_PAGES = 16_384


@dataclass(frozen=True)
class Edit:
    before: Map  # the revision that readers still see
    database: Database  # within the edit's transaction
    writer: ArrayWriter

    def start_anew(self, group: str) -> None:
        self.writer.start_anew(group, self.before.revision + 1)

    def renew_points(self) -> None:
        from vpr_ros.mapping.points import add_points

        self.start_anew(points.GROUP)
        add_points(self.database, self.writer, range(len(self.before)), cores())

    def renew_route(self) -> None:
        device = device_of(Compute())
        indexes = list(stored_indexes(self.before, self.writer.load, device).values())
        old, places = route.Route.of(self.before), self.before.places()
        in_order = {places[place].recording for place in old.middle_place[old.leads_on]}
        mask, stored = self.before.mask, self.before.arrays(route.GROUP)
        rows = survey(
            self.database,
            indexes,
            mask,
            {},
            range(len(places)),
            in_order=in_order,
            before_edit=stored,
        )
        self.start_anew(route.GROUP)
        self.writer.append(route.GROUP, rows)


@contextmanager
def editing(path: str | Path) -> Iterator[Edit]:
    folder = Path(path).expanduser()
    with opened_for_writing(folder) as database, locks.indexing(folder):
        before = Map(folder)
        Checkpoint(folder / locks.BUILDING, job="").discard()  # its rows are dropped next
        records = deepcopy(before.manifest["arrays"])
        writer = ArrayWriter(index_folder(folder, before.manifest), records)
        database.execute(f"PRAGMA cache_spill = {HELD_PAGES}")
        with database.transaction():
            yield Edit(before, database, writer)
            database.put("manifest", publishing.next_revision(database, writer, len(before)))
        writer.remove_unrecorded()
        publishing.remove_leftovers(database)


def places_of(database: Database, recording: int | None) -> list[Place]:
    """Of one recording, or of all. Places that were removed are left out."""
    places = [place for place in database.places(0, len(database)) if not place.removed]
    chosen = [place for place in places if recording in (None, place.recording)]
    if not chosen:
        raise VprError(f"the map has no recording {recording}; `vpr map info` lists them")
    return chosen
