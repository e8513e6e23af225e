"""What the `vpr map` commands say about a map."""

import math
from collections.abc import Iterator

import click
import numpy as np

from vpr_ros.common import images
from vpr_ros.common.gps import ENU
from vpr_ros.maps import mask
from vpr_ros.maps.database import ORIGIN, RecordingSummary
from vpr_ros.maps.map import Map
from vpr_ros.matching.route import NONE, Route

MAX_NAMED = 50  # contradicted places
MASK_CHARACTERS, MASK_SHADES = (32, 10), " .:+#"  # from visible to left out
FEW_WITH_POINTS = 0.5  # of the calibrated places. With fewer, something is likely wrong


def describe(map: Map) -> None:
    size = map.bytes()
    identity = f"format {map.database.format}, id {map.id}, revision {map.revision}"
    route = Route.of(map)
    kept = len(route.order)
    removed = f" ({len(map) - kept} more were removed)" if kept < len(map) else ""
    click.echo(f"{map.path}: {kept} places{removed}, {identity}")
    click.echo(f"size: {size / 1e6:.1f} MB, {size / kept / 1e3:.1f} kB a place")
    for name, built in map.techniques.items():
        click.echo(f"technique {name}: {built['origin']} {built['weights']}".rstrip())
    for recording in map.database.recordings():
        click.echo(f"recording {recording.id} ({recording.name}): {_contents(map, recording)}")
    for line in (*_mask(map), *_geometry(map)):
        click.echo(line)
    if origin := map.database.get(ORIGIN):
        click.echo("'{}' has its origin at {:.7f}° north, {:.7f}° east".format(ENU, *origin))
    if revisited := (route.revisits != NONE).any(axis=1).sum():
        click.echo(f"{revisited} places share their location with another pass")
    if not route.ordered:
        click.echo("the places are in no order, so frames are matched one by one")
    if map.pending:
        click.echo(f"{map.pending} more places await `vpr map update`")


def _contents(map: Map, recording: RecordingSummary) -> str:
    poses = f"{recording.poses} poses in '{recording.frame_id}'"
    parts = [f"{recording.places} places", poses if recording.poses else "no poses"]
    parts.append(f"{recording.labels} labels")
    sizes = map.database.camera_sizes(recording.id)
    if sizes:
        parts.append("{}x{} pixels".format(*sizes[0]) if len(sizes) == 1 else "mixed sizes")
    camera = map.database.camera(map.database.last_camera(recording.id))
    if camera.calibration:
        parts.append("calibrated" if camera.mounting else "calibrated, with the camera as the base")
    if camera.mounting:
        x, y, _ = camera.in_base.matrix[:, 2]
        position = "{:.2f} {:.2f} {:.2f}".format(*camera.in_base.position.round(2) + 0.0)
        parts.append(f"mounted at {position} m with yaw {round(math.degrees(math.atan2(y, x)))}°")
    return ", ".join(parts)


def _mask(map: Map) -> Iterator[str]:
    if not map.mask:
        yield "mask: no pixels are left out"
        return
    origin = "learned" if mask.given(map.database) is None else "given"
    yield f"mask: {map.mask.masked.mean():.0%} of the pixels are left out ({origin})"
    shares = images.resize(map.mask.masked.astype(np.float32), MASK_CHARACTERS).clip(0, 1)
    for row in np.rint(shares * (len(MASK_SHADES) - 1)).astype(int):
        yield f"  |{''.join(MASK_SHADES[shade] for shade in row)}|"


def _geometry(map: Map) -> Iterator[str]:
    points = map.points
    if not len(points.places):
        if any(recording.poses for recording in map.database.recordings()):
            yield "poses will be coarse; `vpr map calibrate` gives the map a calibration"
        return
    posed = sum(recording.poses for recording in map.database.recordings())
    if not map.pending and (missing := posed - len(points.places)):
        yield f"{missing} posed places have no calibration; `vpr map calibrate` gives them one"
    usable = points.are_usable(points.places)
    kept = sum(recording.places for recording in map.database.recordings())
    yield f"points: {points.counts[usable].sum()}, in {usable.sum()} of {kept} places"
    if usable.mean() < FEW_WITH_POINTS:
        yield (
            "warning: most places have no points, and give coarse poses. Either the camera hardly "
            "moved, or the calibration, the mounting or the poses do not fit the images, "
            "as when poses are in optical axes"
        )
    if len(errors := points.errors_around(0, len(map))):
        metres, radians = np.median(errors, axis=0)
        yield f"poses and images agree to {metres:.3f} m and {math.degrees(radians):.2f}° (median)"
    contradicted = points.contradicted()
    for place in contradicted[:MAX_NAMED]:
        metres, radians, _ = points.check(place)
        yield (
            f"warning: the images contradict the pose of place {place} ({map.place(place).name}) "
            f"by {metres:.2f} m and {math.degrees(radians):.1f}°; its points are not used"
        )
    if len(contradicted) > MAX_NAMED:
        yield f"warning: and those of {len(contradicted) - MAX_NAMED} more places"
