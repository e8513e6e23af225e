"""Images and videos that are unusual, incomplete or none at all."""

import shutil

import cv2
import numpy as np
import pillow_heif
import pytest

from support import linked, refusal
from vpr_ros.common.errors import VprError
from vpr_ros.sources.folder import read_image
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions


def names(path, **options):
    return [frame.name for frame in open_source(path, SourceOptions(**options)).frames]


@pytest.mark.parametrize("white", [1, 255, 65535])
@pytest.mark.parametrize("colour", [False, True])
def test_a_floating_point_tiff_looks_as_in_8_bits(day_images, white, colour, tmp_path):
    image = day_images[0] if colour else day_images[0][..., 1:2]
    floats = image.astype(np.float32) * (white / 255)
    floats[0, 0] = np.nan
    cv2.imwrite(str(file := tmp_path / "0.tif"), floats, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert np.abs(read_image(file).astype(int) - image).mean() < 1.5


def test_heic_photographs_are_read_unless_there_is_a_jpeg_of_them(day, day_images, tmp_path):
    folder, small = linked([day / "0.jpg"], tmp_path / "photos"), day_images[1][::4, ::4].copy()
    pillow_heif.encode("BGR", small.shape[1::-1], small.tobytes(), folder / "1.HEIC", quality=90)
    shutil.copy(folder / "1.HEIC", folder / "0.HEIC")
    first, second = open_source(folder).frames
    assert (first.name, second.name) == ("0.jpg", "1.HEIC")
    assert np.abs(second.load().astype(int) - small).mean() < 4


def test_images_that_are_left_out_are_named(day, tmp_path, caplog):
    folder = linked([day / "0.jpg"], tmp_path / "photos")
    for name in ("part 10", "part 9"):
        linked([day / "1.jpg"], folder / name)
    (folder / "7.dng").touch()
    assert names(folder) == ["0.jpg"]
    assert "part 9" in caplog.text and "--subfolders" in caplog.text and "7.dng" in caplog.text
    assert names(folder, subfolders=True) == ["0.jpg", "part 9/0.jpg", "part 10/0.jpg"]

    (file := tmp_path / "poses.csv").write_text("0.jpg,0,0\n")
    with pytest.raises(VprError, match="Add its folder"):
        names(folder, subfolders=True, poses=str(file))


@pytest.mark.parametrize(("suffix", "codec"), [("avi", "MJPG"), ("mkv", "MJPG"), ("mp4", "mp4v")])
def test_a_video_that_was_cut_short_is_refused(day_images, suffix, codec, tmp_path):
    file = tmp_path / f"drive.{suffix}"
    video = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*codec), 29.97, (160, 120))
    for image in day_images:
        video.write(image[::4, ::4].copy())
    video.release()
    assert len(names(file, every_frame=True)) == len(day_images)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(VprError, match=r"cut short|readable video"):
        names(file)


@pytest.mark.parametrize("name", ["notes.txt", "notes.nfo", "notes.bin", "notes.mp4"])
def test_a_text_is_no_video(name, tmp_path):
    (file := tmp_path / name).write_text("".join(f"line {i} of the notes\n" for i in range(8000)))
    with pytest.raises(VprError, match="readable video"):
        names(file)


def test_the_faulty_files(data, tmp_path):
    faults, out = data / "faults", tmp_path / "map"
    cause = refusal("map", "build", faults / "video/cut.mp4", "--out", out, "--preset", "light")
    assert "cut short" in cause and not out.exists()
    assert read_image(faults / "images/float/6.tif").std() > 20
