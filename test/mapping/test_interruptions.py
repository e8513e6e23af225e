"""A kill or a full disk at any point leaves the old map or the new one, whole."""

import itertools
import os
import pathlib
import resource
import shutil
import subprocess
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from support import PLACES, ROOT, STEP, VPR, linked, refusal, vpr
from vpr_ros.common import images
from vpr_ros.mapping import importing, indexer
from vpr_ros.mapping.build import build_map, extend_map, update_map
from vpr_ros.mapping.correcting import correct_poses
from vpr_ros.mapping.removing import remove_places
from vpr_ros.maps import arrays
from vpr_ros.maps.database import Database
from vpr_ros.maps.map import Map
from vpr_ros.maps.writing import opened_for_writing
from vpr_ros.matching.route import Route
from vpr_ros.settings import Compute
from vpr_ros.sources.export import write_folder
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.techniques.hog import Hog
from vpr_ros.techniques.registry import recipe

ONE_THREAD = Compute(threads=1, device="cpu")  # a forked child has none of torch's other threads
WRITES = [(arrays, "sync"), (arrays.ArrayWriter, "append"), (pathlib.Path, "rename")]
WRITES += [(Database, "put"), (Database, "delete"), (Database, "transaction"), (shutil, "rmtree")]


def killed_at(step, work, writes=WRITES):
    """Run `work` in a child that dies, with no clean-up, after its write number `step`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
    if child:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        return status == 9
    # With more cores, torch would wait forever for threads that a fork does not copy.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    count = itertools.count()

    def dying(original):
        def write(*arguments, **options):
            result = original(*arguments, **options)
            if next(count) == step:
                os._exit(9)
            return result

        return write

    try:
        for owner, name in writes:
            setattr(owner, name, dying(getattr(owner, name)))
        work()
        os._exit(0)
    finally:
        os._exit(1)


def state(path):
    map = Map(path)
    codes = map.arrays("hog")["codes"].tobytes()
    return map.id, map.places(), codes, map.arrays("route")["first_row"].tolist()


@pytest.mark.parametrize("added", [3, 5], ids=["appended", "fitted again"])
def test_an_extension_is_killed_at_every_step_and_run_again(street, added, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "BATCH", 2)
    monkeypatch.setattr(indexer, "CHECKPOINT_PLACES", 2)
    first = build_map(
        street.drive(STEP * np.arange(6)), tmp_path / "a", recipe("light"), ONE_THREAD
    )
    source = street.drive(30 + STEP * np.arange(added))
    views = [frame.load() for frame in source.frames]
    source.frames[:] = [replace(f, load=i.view) for f, i in zip(source.frames, views, strict=True)]

    def extend(path):
        return extend_map(path, source, compute=ONE_THREAD).path

    old, new = state(first.path), state(extend(shutil.copytree(first.path, tmp_path / "b")))
    for step in itertools.count():
        map = shutil.copytree(first.path, tmp_path / str(step))
        was_killed = killed_at(step, partial(extend, map))
        assert state(map) in (old, new), step
        assert state(extend(map)) == new, step
        assert len(Database(map)) == 6 + added and len(list(map.iterdir())) == 2
        if not was_killed:
            break
    assert step > 20


@pytest.mark.parametrize("edit", ["remove", "poses"])
def test_an_edit_is_killed_at_every_step_and_run_again(edit, street, tmp_path):
    first = build_map(
        street.drive(STEP * np.arange(6)), tmp_path / "a", recipe("light"), ONE_THREAD
    )
    (poses := tmp_path / "poses.csv").write_text("".join(f"{2 * x},1\n" for x in range(6)))

    def change(path):
        return (
            remove_places(path, [2, 3]) if edit == "remove" else correct_poses(path, poses)
        ).path

    def whole(path):
        map = Map(path)
        return state(path), [map.database.image(p) for p in range(6)], Route.of(map).spacing

    old, new = whole(first.path), whole(change(shutil.copytree(first.path, tmp_path / "b")))
    for step in itertools.count():
        map = shutil.copytree(first.path, tmp_path / str(step))
        was_killed = killed_at(step, partial(change, map))
        assert whole(map) in (old, new), step
        assert whole(change(map)) == new and len(list(map.iterdir())) == 2, step
        if not was_killed:
            break
    assert step > 15 and old != new


def test_a_migration_is_killed_at_every_step(tmp_path):
    def migrate(path):
        with opened_for_writing(path):
            pass

    released = ROOT / "test" / "maps" / "format-1"
    for step in itertools.count():
        map = shutil.copytree(released, tmp_path / str(step))
        was_killed = killed_at(step, partial(migrate, map), writes=[(Database, "execute")])
        assert state(map) == state(released)
        migrate(map)
        assert Database(map).driven_from(0) == list(range(7))
        if not was_killed:
            break
    assert step > 20


@pytest.mark.parametrize("fills", ["map.db", "*/hog.codes.bin"])
def test_a_full_disk_leaves_the_old_map(dusk, fills, tmp_path):
    """Small images with large descriptors make the arrays larger than the database."""
    small = [images.resize(read_image(file), (64, 48)) for file in image_files(dusk)]
    frames = [Frame(str(index), image.view) for index, image in enumerate(small)]
    map = build_map(Source("first", frames[:28]), tmp_path / "map", recipe("paper", ["hog"])).path
    more = write_folder(Source("second", frames[28:]), tmp_path / "more")
    (file,), old = map.glob(fills), state(map)
    limit = file.stat().st_size + 10_000
    done = subprocess.run(
        [*VPR, "map", "extend", map, more],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert state(map) == old and Map(map).pending == (0 if fills == "map.db" else 12)
    assert f"{PLACES} places" in vpr("map", "extend", map, more)


def test_a_broken_image_adds_nothing(own_map, dusk, tmp_path):
    folder, old = linked(image_files(dusk), tmp_path / "more"), state(own_map)
    (folder / "40.jpg").write_text("no image")
    assert "40.jpg" in refusal("map", "extend", own_map, folder)
    assert state(own_map) == old and Database(own_map).execute("SELECT id FROM recordings") == [
        (0,)
    ]


class Killed(BaseException):
    pass


def test_an_update_resumes_where_it_stopped(own_map, monkeypatch):
    expected, original, calls = np.array(Map(own_map).arrays("hog")["codes"]), Hog.describe, []

    def describe(self, features):
        calls.append(None)
        if len(calls) == 30:
            raise Killed
        return original(self, features)

    monkeypatch.setattr(indexer, "CHECKPOINT_PLACES", 8)
    monkeypatch.setattr(Hog, "describe", describe)
    with pytest.raises(Killed):
        update_map(own_map)
    before = len(calls)
    assert np.array_equal(update_map(own_map).arrays("hog")["codes"], expected)
    assert len(calls) - before == PLACES - 24
