"""Derive a map's arrays from its keyframes, in flat memory, resuming after an interruption."""

import json
import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vpr_ros import images
from vpr_ros.arrays import Array, evenly
from vpr_ros.errors import VprError
from vpr_ros.maps import arrays, locks
from vpr_ros.maps.database import Database
from vpr_ros.maps.map import Built, Manifest, index_folder
from vpr_ros.maps.survey import survey
from vpr_ros.networks.hardware import claim
from vpr_ros.parallel import ordered_map
from vpr_ros.progress import progress
from vpr_ros.settings import Compute, Sections
from vpr_ros.techniques import registry

CHECKPOINT = 256  # places between two points from which the work can resume
Features = dict[str, Any]


class Indexer:
    def __init__(self, recipe: Sections, compute: Compute) -> None:
        self.recipe, self.compute, self.each = recipe, compute, compute.side_by_side()
        self.techniques = {name: registry.create(name, recipe[name], self.each) for name in recipe}
        sizes = np.array([technique.size for technique in self.techniques.values()])
        self.size = int(sizes[:, 0].max()), int(sizes[:, 1].max())

    def run(self, database: Database) -> None:
        self.database, self.count = database, len(database)
        if not self.count:
            raise VprError(f"the map {database.folder} has no keyframes")
        building = database.folder / locks.BUILDING
        self.job = [self.count, str(self.recipe), [t.weights for t in self.techniques.values()]]
        done, records, self.origins = self._resume_point(building / "progress.json")
        self.writer = arrays.ArrayWriter(building, records)
        extracted = {} if done else self._fit()
        for name, technique in self.techniques.items():
            technique.load(self.writer.load(f"{name}/state"))
        self._describe(done, extracted)
        self.finish(database, self.writer)

    def finish(self, database: Database, writer: arrays.ArrayWriter) -> None:
        """Complete the arrays, and make them the map's in one commit."""
        device, indexes = claim(self.compute), []
        for name, technique in self.techniques.items():
            for blocks in technique.index.derive(writer.load(name)):
                writer.append(name, blocks)
            indexes.append(technique.index(writer.load(name), device))
        writer.append("route", survey(database, indexes))
        built = {
            name: Built(
                settings=registry.without_code(self.recipe[name] | t.settings.model_dump()),
                weights=t.weights,
                origin=self.origins[name],
            )
            for name, t in self.techniques.items()
        }
        publish(database, writer, self.size, built)

    def _image(self, place: int) -> Array:
        return images.shrink(self.database.pixels(place), self.size)

    def _fit(self) -> dict[int, Features]:
        """Fit each technique to a sample, and return its features, which are needed again."""
        wanted = {
            n: set(evenly(self.count, t.samples).tolist()) for n, t in self.techniques.items()
        }

        def extract(place: int) -> Features:
            image = self._image(place)
            return {n: t.extract(image) for n, t in self.techniques.items() if place in wanted[n]}

        places = sorted(set[int]().union(*wanted.values()))
        results = progress(ordered_map(extract, places, self.each.workers), "sampling", len(places))
        extracted = dict(zip(places, results, strict=True))
        claim(self.compute)
        for name, technique in self.techniques.items():
            state = technique.fit([extracted[place][name] for place in sorted(wanted[name])])
            self.writer.append(f"{name}/state", state)
            self.origins[name] = technique.origin
        return extracted

    def _describe(self, start: int, extracted: dict[int, Features]) -> None:
        def encode(place: int) -> dict[str, dict[str, torch.Tensor]]:
            known, rows = extracted.pop(place, {}), {}
            if missing := [name for name in self.techniques if name not in known]:
                image = self._image(place)
                known |= {name: self.techniques[name].extract(image) for name in missing}
            for name, technique in self.techniques.items():
                vector, local = technique.describe(known[name])
                rows[name] = technique.index.encode(vector) | (
                    {} if local is None else {"local": local}
                )
            return rows

        claim(self.each)
        places = range(start, self.count)
        results = progress(
            ordered_map(encode, places, self.each.workers), "describing", len(places)
        )
        for done, rows in enumerate(results, start + 1):
            for name, row in rows.items():
                self.writer.append(name, {key: value.cpu()[None] for key, value in row.items()})
            if done % CHECKPOINT == 0:
                self.writer.sync()
                point = json.dumps([self.job, done, self.writer.records, self.origins])
                (self.writer.folder / "progress.json").write_text(point)

    def _resume_point(self, file: Path) -> tuple[int, arrays.Records, dict[str, str]]:
        try:
            job, done, records, origins = json.loads(file.read_text())
            if job == self.job:
                return done, records, origins
        except (FileNotFoundError, ValueError):  # none was written, or none whole
            pass
        file.unlink(missing_ok=True)
        return 0, {}, {}


def publish(
    database: Database, writer: arrays.ArrayWriter, size: images.Size, built: dict[str, Built]
) -> None:
    manifest = Manifest(
        id=uuid.uuid4().hex[:16],
        places=len(database),
        size=list(size),
        techniques=built,
        arrays=writer.seal(),
    )
    stale = list(database.folder.glob("index-*"))
    (writer.folder / "progress.json").unlink(missing_ok=True)
    # A reader waits for the folder's lock by name, so that folder stays until the commit.
    (folder := index_folder(database.folder, manifest)).mkdir()
    for file in list(writer.folder.iterdir()):
        file.rename(folder / file.name)
    arrays.sync(folder)
    arrays.sync(database.folder)
    with database.transaction():
        database.put("manifest", manifest)
    for old in (*stale, writer.folder):
        shutil.rmtree(old)
