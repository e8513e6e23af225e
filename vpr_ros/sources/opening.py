"""Open whatever a user names as a source."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from vpr_ros.common.camera import Camera
from vpr_ros.common.errors import VprError
from vpr_ros.common.images import thumbnail
from vpr_ros.settings import names
from vpr_ros.sources import rig
from vpr_ros.sources.cameras import given_camera
from vpr_ros.sources.fixes import exif_fix
from vpr_ros.sources.folder import read_folder
from vpr_ros.sources.frames import Frame, PoseOrigin, Source, Tally
from vpr_ros.sources.freezes import without_freezes
from vpr_ros.sources.geotagged import has_heading, is_msls, read_msls, with_geotags
from vpr_ros.sources.keyframes import KeyframeRule
from vpr_ros.sources.options import Gate, SourceOptions, Spacing
from vpr_ros.sources.pose_files.pairing import with_poses
from vpr_ros.sources.pose_files.reading import read_pose_table
from vpr_ros.sources.standstills import Standstills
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
    source = _with_given_poses(source, path, options)
    source = replace(source, frames=_counted(source.frames, source.tally))
    if options.trust_poses:
        source = replace(source, origin=replace(source.origin, fault="", is_trusted=True))
    if is_stream and not options.every_frame:
        frames = _keyframes(source, spacing := spacing or Gate())
        if not (isinstance(spacing, Gate) or options.trust_poses):
            frames = without_freezes(frames, source.name)
        source = replace(source, frames=frames, count=None)
    return source


def _is_bag(path: Path) -> bool:
    if path.is_dir():
        return any(file.suffix in (".mcap", ".db3", ".zstd") for file in path.iterdir())
    return path.suffix.lower() in (".bag", ".mcap", ".db3", ".zstd", ".active")


def _read_bag(path: Path, options: SourceOptions) -> Source:
    from vpr_ros.sources.bags.bag import Bag  # slow to import
    from vpr_ros.sources.bags.reading import read_camera

    if options.other_cameras:
        raise VprError("the cameras of a bag are its topics; give them as --topic a,b")
    bag, topics = Bag(path), names(options.topic) or [""]
    sources = [
        read_camera(bag, own.model_copy(update={"topic": topic}))
        for topic, own in zip(topics, options.per_camera(len(topics)), strict=True)
    ]
    return rig.by_time(sources) if len(sources) > 1 else sources[0]


def _read_files(path: Path, options: SourceOptions) -> Source:
    others = filter(None, map(str.strip, options.other_cameras.split(",")))
    paths, sources = [path, *(Path(other).expanduser() for other in others)], []
    for each, own in zip(paths, options.per_camera(len(paths)), strict=True):
        source = read_video(each) if each.is_file() else _read_images(each, options)
        sources.append(_with_camera(source, given_camera(own)))
    return rig.in_order(sources) if len(sources) > 1 else sources[0]


def _read_images(folder: Path, options: SourceOptions) -> Source:
    name = folder.resolve().name
    if is_msls(folder):
        frames = read_msls(folder, options.subtask)
        return Source(name, frames, len(frames), "utm", origin=PoseOrigin("MSLS's tables"))
    frames = with_geotags(read_folder(folder, options.subfolders))
    if frames[0].pose:
        origin = PoseOrigin("the files' names", has_heading(frames[0].name))
        return Source(name, frames, len(frames), "utm", origin=origin)
    with_fixes = (replace(frame, fix=exif_fix(folder / frame.name)) for frame in frames)
    return Source(name, with_fixes, len(frames))


def _with_camera(source: Source, camera: Camera) -> Source:
    if camera == Camera():
        return source
    return replace(source, frames=(replace(frame, camera=camera) for frame in source.frames))


def _with_given_poses(source: Source, path: Path, options: SourceOptions) -> Source:
    if options.no_poses and options.poses:
        raise VprError("give either --poses or --no-poses")
    if options.no_poses:
        frames = map(_without_pose, source.frames)
        return replace(source, frames=frames, frame_id="", origin=PoseOrigin())
    if not options.poses:
        return source
    table = read_pose_table(Path(options.poses).expanduser(), options)
    return replace(
        source,
        frames=with_poses(source.frames, source.count, table, path.resolve()),
        frame_id="" if table.projection else options.map_frame,
        origin=PoseOrigin(f"{table.file.name} ({table.reading})", table.has_orientation),
    )


def _without_pose(frame: Frame) -> Frame:
    others = tuple(other and _without_pose(other) for other in frame.others)
    return replace(frame, pose=None, fix=None, others=others)


def _counted(frames: Iterable[Frame], tally: Tally) -> Iterator[Frame]:
    for frame in frames:
        tally.frames += 1
        yield frame


def _keyframes(source: Source, spacing: Spacing) -> Iterator[Frame]:
    """A map would get no places from where poses are stuck, so those are checked here."""
    rule, is_for_map = KeyframeRule(spacing), not isinstance(spacing, Gate)
    standstills = Standstills(source.name, source.origin)
    for frame in source.frames:
        image = frame.load()
        if is_for_map:
            standstills.add(frame, thumbnail(image))
        if rule.admit(image, frame.stamp or 0, frame.pose if is_for_map else frame.odometry):
            yield replace(frame, load=image.view)
    standstills.check()
