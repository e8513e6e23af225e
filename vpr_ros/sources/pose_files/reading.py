"""Read a file of poses: as its header says or, where that is ambiguous, not at all."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from vpr_ros.common.arrays import evenly
from vpr_ros.common.errors import VprError, blaming
from vpr_ros.sources.options import TableOptions
from vpr_ros.sources.pose_files import conventions, remarks
from vpr_ros.sources.pose_files.columns import (
    find_columns,
)
from vpr_ros.sources.pose_files.conventions import Convention, Poses
from vpr_ros.sources.pose_files.header import (
    REMEDY,
    Header,
    given_header,
    read_header,
)
from vpr_ros.sources.pose_files.numbers import Numbers
from vpr_ros.sources.pose_files.table import PoseTable, Rows
from vpr_ros.sources.tables import read_table

EVIDENCE_ROWS = 2000  # from which a convention is told
CMU_FILES = ("ground-truth-database-images", "camera-poses")


def read_pose_table(file: Path, options: TableOptions | None = None) -> PoseTable:
    options, table = options or TableOptions(), read_table(file)
    header = given_header(table, options.columns) if options.columns else read_header(table)
    rows = Rows(table, find_columns(table, header.titles))
    remarks.check_decimal_marks(table, rows.columns)
    if not options.columns:
        remarks.check_units(table, header, rows.columns)
    numbers = Numbers(rows, is_explicit=bool(options.columns))
    positions, projection = numbers.positions()
    rotations, angles = numbers.rotations(positions)
    stored = Poses(positions, Rotation.identity(len(positions)) if rotations is None else rotations)

    convention = conventions.BODY
    if rotations is not None:
        sample = numbers.order[evenly(len(positions), EVIDENCE_ROWS)]
        evidence = Poses(positions[sample], rotations[sample])
        convention = _convention(file, header, options, evidence)
    poses = conventions.in_body_axes(stored, convention)

    values = np.full((len(table), 7), np.nan)
    values[numbers.posed] = np.column_stack([poses.positions, poses.rotations.as_quat()])
    reading = f"{header.format}, {angles or convention}"
    is_oriented = rotations is not None
    return PoseTable(rows, values, is_oriented, convention.is_of_camera, projection, reading)


def _convention(file: Path, header: Header, options: TableOptions, poses: Poses) -> Convention:
    known = conventions.CONVENTIONS[header.format]
    if header.format == "Seasons" and any(word in str(file) for word in CMU_FILES):
        known = [conventions.CAMERA_CENTRE, *known]
    given = {"axes": options.pose_axes, "direction": options.pose_direction}
    chosen = {key: value for key, value in given.items() if value != "auto"}
    allowed = list(dict.fromkeys(convention._replace(**chosen) for convention in known))
    convention = conventions.likeliest(
        poses, allowed, any_up=header.format in conventions.FROM_RECONSTRUCTION
    )
    if options.pose_axes == "auto":
        with blaming(file):
            _check_upright(poses, convention, header)
    return convention


def _check_upright(poses: Poses, convention: Convention, header: Header) -> None:
    """Refuse poses that are not upright, if one common mistake would explain that."""

    def tilt_in(convention: Convention) -> float:
        return conventions.tilt(conventions.in_body_axes(poses, convention).rotations)

    tilt = tilt_in(convention)
    # A CSV is of a base, and other formats may be of a camera that looks down.
    is_odd = tilt > (conventions.UPRIGHT if header.format == "CSV" else conventions.MAX_TILT)
    assumes_w_last = header.is_assumed and header.titles[-1] == "qw"
    with_w_first = Rotation.from_quat(np.roll(poses.rotations.as_quat(), -1, axis=1))
    if assumes_w_last and is_odd and conventions.tilt(with_w_first) < conventions.LEVEL:
        raise VprError(f"the robot is only upright if qw comes first, and not last; {REMEDY}")
    if header.format != "CSV" or tilt <= conventions.ON_ITS_SIDE:
        return
    if min(map(tilt_in, conventions.CAMERA_CONVENTIONS)) < conventions.UPRIGHT:
        raise VprError(
            "the poses lie on their side, unless they are a camera's; give --pose-axes body, or "
            "--pose-axes optical with its --pose-direction"
        )
