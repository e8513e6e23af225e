"""Open whatever a user names as a source."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from vpr_ros.common.camera import Camera
from vpr_ros.common.errors import VprError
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
    is_stream = True
    if _is_bag(path):
        from vpr_ros.sources.bag import read_bag  # slow to import

        source = read_bag(path, options)
    elif path.is_file():
        source = _with_camera(read_video(path), given_camera(options))
    else:
        source, is_stream = _with_camera(_read_images(path), given_camera(options)), False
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
