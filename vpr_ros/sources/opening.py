"""Open whatever a user names as a source."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from vpr_ros.common.camera import Camera
from vpr_ros.common.errors import VprError
from vpr_ros.settings import names
from vpr_ros.sources import rig
from vpr_ros.sources.cameras import given_camera
from vpr_ros.sources.fixes import exif_fix
from vpr_ros.sources.folder import read_folder
from vpr_ros.sources.frames import Frame, Source
from vpr_ros.sources.geotagged import is_msls, read_msls, with_geotags
from vpr_ros.sources.keyframes import KeyframeRule
from vpr_ros.sources.options import Gate, SourceOptions, Spacing
from vpr_ros.sources.pose_table import read_pose_table
from vpr_ros.sources.poses import with_poses
from vpr_ros.sources.video import read_video


def open_source(
    path: str | Path, options: SourceOptions | None = None, spacing: Spacing | None = None
) -> Source:
    """Every image of a folder, or the keyframes of a stream: by `spacing`, else as a `Gate`."""
    path, options = Path(path).expanduser(), options or SourceOptions()
    if not path.exists():
        raise VprError(f"no folder, bag or video at {path}")
    is_stream = path.is_file() or _is_bag(path)
    source = _read_bag(path, options) if _is_bag(path) else _read_files(path, options)
    if options.poses:
        table = read_pose_table(Path(options.poses).expanduser())
        posed = with_poses(source.frames, source.count, table)
        frame_id = "" if table.projection else options.map_frame
        source = replace(source, frames=posed, frame_id=frame_id, pose_warning="")
    if is_stream and not options.every_frame:
        source = replace(source, frames=_keyframes(source.frames, spacing or Gate()), count=None)
    return source


def _is_bag(path: Path) -> bool:
    if path.is_dir():
        return any(file.suffix in (".mcap", ".db3", ".zstd") for file in path.iterdir())
    return path.suffix.lower() in (".bag", ".mcap", ".db3", ".active")


def _read_bag(path: Path, options: SourceOptions) -> Source:
    from vpr_ros.sources.bag import read_bag  # slow to import

    if options.other_cameras:
        raise VprError("the cameras of a bag are its topics; give them as --topic a,b")
    topics = names(options.topic) or [""]
    sources = [
        read_bag(path, own.model_copy(update={"topic": topic}))
        for topic, own in zip(topics, options.per_camera(len(topics)), strict=True)
    ]
    return rig.by_time(sources) if len(sources) > 1 else sources[0]


def _read_files(path: Path, options: SourceOptions) -> Source:
    others = filter(None, map(str.strip, options.other_cameras.split(",")))
    paths, sources = [path, *(Path(other).expanduser() for other in others)], []
    for each, own in zip(paths, options.per_camera(len(paths)), strict=True):
        source = read_video(each) if each.is_file() else _read_images(each)
        sources.append(_with_camera(source, given_camera(own)))
    return rig.in_order(sources) if len(sources) > 1 else sources[0]


def _read_images(folder: Path) -> Source:
    frames = read_msls(folder) if is_msls(folder) else with_geotags(read_folder(folder))
    name = folder.resolve().name
    if frames[0].pose:
        return Source(name, frames, len(frames), "utm")
    with_fixes = (replace(frame, fix=exif_fix(folder / frame.name)) for frame in frames)
    return Source(name, with_fixes, len(frames))


def _with_camera(source: Source, camera: Camera) -> Source:
    if camera == Camera():
        return source
    return replace(source, frames=(replace(frame, camera=camera) for frame in source.frames))


def _keyframes(frames: Iterable[Frame], spacing: Spacing) -> Iterator[Frame]:
    rule = KeyframeRule(spacing)
    for frame in frames:
        pose = frame.odometry if isinstance(spacing, Gate) else frame.pose
        if rule.admit(image := frame.load(), frame.stamp or 0, pose):
            yield replace(frame, load=image.view)
