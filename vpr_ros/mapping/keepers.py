"""What becomes of a driving robot's keyframes: all are stored, or only those of new stretches."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from vpr_ros.common.errors import VprError
from vpr_ros.mapping.background import describe_new_places
from vpr_ros.mapping.labelling import set_label
from vpr_ros.mapping.loops.settings import LoopSettings
from vpr_ros.mapping.loops.worker import LoopWorker
from vpr_ros.mapping.recording import Drive, as_place, create_map, encode_all, require_free
from vpr_ros.maps import locks, schema
from vpr_ros.maps.database import FILE, Database, Place
from vpr_ros.maps.manifest import read_manifest
from vpr_ros.maps.map import Map
from vpr_ros.maps.selection import open_finished
from vpr_ros.maps.writing import add_edge, opened_for_writing
from vpr_ros.settings import Compute, Sections, read_sections
from vpr_ros.sources.frames import Frame

if TYPE_CHECKING:
    from vpr_ros.mapping.loops.finder import Loop, LoopFinder
    from vpr_ros.mapping.loops.stretches import NewStretches

MAX_HELD_PLACES = 100  # of a new stretch that goes on. So many are lost at most, by a kill
CLOSING_SECONDS = 2.0  # for the last keyframes. Launch ends a node after five


class Keeper(ABC):
    def __init__(self, folder: Path, config: str) -> None:
        """`config` is a file of technique settings, or empty."""
        self.folder, self.config = folder, config
        self.worker: LoopWorker | None = None
        self.added = 0  # places

    @abstractmethod
    def add(self, frame: Frame, frame_id: str, begins_recording: bool) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Launch allows seconds for this, so the descriptors follow in the background."""

    def label(self, text: str, radius: float) -> int:
        """The last place, which is returned."""
        raise VprError("only a recorder that keeps every keyframe can label the last one")

    def _finder(
        self, map: Map | None, settings: LoopSettings, recipe: Sections, with_poses: bool
    ) -> "LoopFinder":
        from vpr_ros.mapping.loops.finder import LoopFinder

        given = read_sections(self.config)
        whole = given if map else {name: own | given.get(name, {}) for name, own in recipe.items()}
        return LoopFinder(map, settings, whole, Compute(threads=1), with_poses)


class KeepAll(Keeper):
    """Each keyframe is on disk when it is taken. The map stays locked until `close`."""

    def __init__(
        self, folder: Path, config: str, recipe: Sections, loops: LoopSettings | None
    ) -> None:
        """`recipe` is for a new map."""
        super().__init__(folder, config)
        self.held = ExitStack()
        self.database = self._open(recipe)
        self.drive: Drive | None = None
        self.last_place = -1  # of the first camera
        self.on_place: Callable[[Place], None] = lambda _: None
        if loops:
            self.worker = LoopWorker(lambda: self._start(loops))

    def add(self, frame: Frame, frame_id: str, begins_recording: bool) -> None:
        with self.database.transaction():
            if begins_recording or self.drive is None:
                self.drive = Drive(self.database, _now(), frame_id)
            self.last_place = self.drive.add(frame, encode_all(frame))
        self.added += 1
        self.on_place(place := self.database.place(self.last_place))
        if self.worker:
            self.worker.add(place, frame)

    def label(self, text: str, radius: float) -> int:
        set_label(self.database, self.last_place, text, radius)
        return self.last_place

    def new_loops(self) -> "list[Loop]":
        """They become edges of the map."""
        loops = self.worker.loops() if self.worker else []
        for loop in loops:
            with self.database.transaction():
                add_edge(self.database, loop.frame.id, loop.earlier.id, schema.LOOP)
        return loops

    def close(self) -> None:
        if self.worker:
            self.worker.stop(CLOSING_SECONDS)
        with self.held:
            self.new_loops()
        if self.added:
            describe_new_places(self.folder, self.config)
        if self.worker:
            self.worker.join()

    def _start(self, settings: LoopSettings) -> "LoopFinder":
        map = Map(self.folder) if read_manifest(self.database) else None
        return self._finder(map, settings, self.database.get("recipe"), with_poses=True)

    def _open(self, recipe: Sections) -> Database:
        locks.wait_for_index(self.folder)
        if (self.folder / FILE).exists():
            return self.held.enter_context(opened_for_writing(self.folder))
        require_free(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.held.enter_context(locks.writing(self.folder))
        return create_map(self.folder, recipe)


class KeepNew(Keeper):
    """A stretch is stored when it ends. The map is locked only for that moment."""

    def __init__(self, folder: Path, config: str, loops: LoopSettings) -> None:
        super().__init__(folder, config)
        self.map, self.settings = open_finished(folder), loops
        self.frames = self.recordings = 0
        self.stretches: NewStretches | None = None
        self.worker = LoopWorker(self._start, when_idle=self._store_if_due)

    def add(self, frame: Frame, frame_id: str, begins_recording: bool) -> None:
        assert self.worker
        self.frames, self.recordings = self.frames + 1, self.recordings + begins_recording
        recording = -self.recordings  # negative, so that it is none of the map's
        self.worker.add(as_place(frame, self.frames, frame_id, recording), frame)
        self.worker.loops()  # nobody asks for them

    def close(self) -> None:
        assert self.worker
        self.worker.stop(CLOSING_SECONDS)
        self.worker.join()
        if self.stretches is not None:
            self.stretches.finder.growth.end_drive()
            locks.wait_for_index(self.folder)
            self._store(self.stretches)

    def _start(self) -> "LoopFinder":
        from vpr_ros.mapping.loops.stretches import NewStretches

        self.stretches = NewStretches(
            self._finder(self.map, self.settings, {}, with_poses=False), _now()
        )
        return self.stretches.finder

    def _store_if_due(self) -> None:
        stretches = self.stretches
        assert stretches is not None
        if len(stretches) >= MAX_HELD_PLACES or not stretches.finder.growth.is_open():
            with suppress(locks.BusyError):  # as while the last stretch is described
                self._store(stretches)

    def _store(self, stretches: "NewStretches") -> None:
        if not len(stretches):
            return
        with opened_for_writing(self.folder) as database:
            if not (manifest := read_manifest(database)) or manifest["id"] != self.map.id:
                raise VprError(f"{self.folder} has been replaced by another map")
            count = len(stretches)
            stretches.store(database)
        self.added += count
        describe_new_places(self.folder, self.config)


def _now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S")
