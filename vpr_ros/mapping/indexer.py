"""Derive a map's arrays from its keyframes, in flat memory, resuming after an interruption."""

import copy
from functools import partial
from typing import Any

import numpy as np

from vpr_ros.common.arrays import Array, evenly
from vpr_ros.common.errors import VprError
from vpr_ros.common.parallel import ordered_map
from vpr_ros.common.progress import progress
from vpr_ros.mapping import publishing, sharing
from vpr_ros.mapping.checkpoint import Checkpoint, Progress
from vpr_ros.mapping.density import is_sparse
from vpr_ros.mapping.describer import Describer, Features, Rows
from vpr_ros.mapping.fixed_pixels import learn_mask
from vpr_ros.mapping.georeferencing import pose_by_fixes
from vpr_ros.mapping.points import add_points
from vpr_ros.mapping.survey import survey
from vpr_ros.maps import arrays, locks, mask
from vpr_ros.maps.database import Database
from vpr_ros.maps.manifest import Built, Manifest, read_manifest
from vpr_ros.maps.map import index_folder
from vpr_ros.matching import route
from vpr_ros.networks.hardware import device_of, limit_torch
from vpr_ros.retrieval.indexes import index_type
from vpr_ros.settings import Compute, Sections
from vpr_ros.techniques import registry

CHECKPOINT_PLACES = 256  # a kill loses at most some seconds of work
# A map with more than so many times the places of its last fit has outgrown that fit. Fitting at a
# fixed ratio keeps the cost for each added place constant on average.
MAX_GROWTH = 1.5


class Indexer:
    """The caller holds `locks.writing` and `locks.indexing`."""

    def __init__(self, recipe: Sections, compute: Compute) -> None:
        self.recipe, self.compute = recipe, compute
        self.describer = Describer(recipe, compute)
        self.techniques, self.workers = self.describer.techniques, self.describer.compute.workers

    def fit_all(self, database: Database) -> None:
        """Fit the techniques to the whole map, and describe every place."""
        if not len(database):
            raise VprError(f"the map {database.folder} has no keyframes")
        checkpoint = self._checkpoint(database, "fit")
        done = checkpoint.load() or Progress(described=0, records={}, origins={})
        writer = arrays.ArrayWriter(database.folder / locks.BUILDING, done.records)
        extracted = {}
        if done.described:
            self.describer.mask = mask.from_arrays(writer.load(mask.GROUP))
        else:
            self._choose_mask(database, writer)
            extracted = self._fit(database, writer)
            done.origins.update({name: t.origin for name, t in self.techniques.items()})
        self._describe(database, writer, done, checkpoint, extracted)
        self._derive(database, writer, first_new=0)
        checkpoint.discard()
        built = {
            name: Built(settings=self._settings(name), weights=t.weights, origin=done.origins[name])
            for name, t in self.techniques.items()
        }
        publishing.publish_fitted(database, writer, self.describer.size, built)

    def add_new_places(self, database: Database) -> None:
        """Describe the places that have no descriptors, with the map's fit if that still serves."""
        manifest = read_manifest(database)
        if not manifest or not self._fit_serves(database, manifest):
            self.fit_all(database)
        elif manifest["places"] == len(database):
            publishing.remove_leftovers(database)
        else:
            checkpoint = self._checkpoint(database, "append")
            published = Progress(manifest["places"], copy.deepcopy(manifest["arrays"]), origins={})
            done = checkpoint.load() or published
            writer = arrays.ArrayWriter(index_folder(database.folder, manifest), done.records)
            self.describer.mask = mask.from_arrays(writer.load(mask.GROUP))
            self._describe(database, writer, done, checkpoint, extracted={})
            self._derive(database, writer, first_new=manifest["places"])
            publishing.publish_appended(database, writer, len(database))

    def _fit_serves(self, database: Database, manifest: Manifest) -> bool:
        if len(database) > MAX_GROWTH * manifest["fit"]["places"]:
            return False
        for name, technique in self.techniques.items():
            built = manifest["techniques"][name]
            now, then = self._settings(name), built["settings"]
            changed = {key for key in {*now, *then} if now.get(key) != then.get(key)}
            # The file of weights may move. Its fingerprint says whether it is the same.
            if changed - {"weights"} or technique.weights != built["weights"]:
                return False
        try:
            arrays.verify(index_folder(database.folder, manifest), manifest["arrays"])
        except VprError:
            return False
        return True

    def _settings(self, name: str) -> dict[str, Any]:
        settings = self.techniques[name].settings.model_dump(mode="json")
        return registry.without_code(self.recipe[name] | settings)

    def _checkpoint(self, database: Database, kind: str) -> Checkpoint:
        manifest = read_manifest(database)
        # A map that is being built has no history. It is known by its images.
        identity = manifest["history"] if manifest else database.checksum_of_images()
        job = kind, identity, len(database), self.recipe, self.describer.weights
        job_with_mask = job, database.get(mask.GIVEN)
        return Checkpoint(database.folder / locks.BUILDING, str(job_with_mask))

    def _choose_mask(self, database: Database, writer: arrays.ArrayWriter) -> None:
        masked = mask.given(database)
        if masked is None and not all(t.is_baseline for t in self.techniques.values()):
            masked = learn_mask(database.kept_places(), database.pixels)
        stored = mask.as_arrays(masked)
        writer.append(mask.GROUP, stored)
        self.describer.mask = mask.from_arrays(stored)

    def _image(self, database: Database, place: int) -> Array:
        return self.describer.prepare(database.image(place))

    def _fit(self, database: Database, writer: arrays.ArrayWriter) -> dict[int, Features]:
        """Fit each technique to a sample. Returns the sample's features, to be used again."""
        kept = np.array(database.kept_places())
        sparse = is_sparse(kept.tolist(), partial(self._image, database))
        for technique in self.techniques.values():
            technique.is_sparse = sparse
        samples = {
            name: set(kept[evenly(len(kept), technique.samples)].tolist())
            for name, technique in self.techniques.items()
        }

        def extract(place: int) -> Features:
            image = self._image(database, place)
            return {n: t.extract(image) for n, t in self.techniques.items() if place in samples[n]}

        places = sorted(set[int]().union(*samples.values()))
        results = progress(ordered_map(extract, places, self.workers), "sampling", len(places))
        extracted = dict(zip(places, results, strict=True))
        limit_torch(self.compute.thread_count)
        for name, technique in self.techniques.items():
            state = technique.fit([extracted[place][name] for place in sorted(samples[name])])
            writer.append(f"{name}/state", state)
        return extracted

    def _describe(
        self,
        database: Database,
        writer: arrays.ArrayWriter,
        done: Progress,
        checkpoint: Checkpoint,
        extracted: dict[int, Features],
    ) -> None:
        """Append a row to each technique's arrays, for each place that is not done."""
        self.describer.load({name: writer.load(f"{name}/state") for name in self.techniques})

        def describe(place: int) -> Rows:
            return self.describer.rows(database.image(place), extracted.pop(place, None))

        places = range(done.described, len(database))
        if sharing.has_helpers():
            results = sharing.describe_together(self.describer, map(database.image, places))
        else:
            results = ordered_map(describe, places, self.workers)
        for place, rows in zip(places, progress(results, "describing", len(places)), strict=True):
            for name, row in rows.items():
                writer.append(name, {key: value[None] for key, value in row.items()})
            if (place + 1) % CHECKPOINT_PLACES == 0:
                writer.sync()
                checkpoint.save(Progress(place + 1, writer.records, done.origins))

    def _derive(self, database: Database, writer: arrays.ArrayWriter, first_new: int) -> None:
        """Extend the indexes, the route and the points to all described places."""
        device, indexes = device_of(self.compute), []
        for name, technique in self.techniques.items():
            kind = index_type(technique)
            for blocks in kind.derive(writer.load(name)):
                writer.append(name, blocks)
            indexes.append(kind(writer.load(name), device))
        with database.transaction():
            pose_by_fixes(database)
        new = range(first_new, len(database))
        rows = survey(database, indexes, self.describer.mask, writer.load(route.GROUP), new)
        writer.append(route.GROUP, rows)
        add_points(database, writer, new, self.workers)
