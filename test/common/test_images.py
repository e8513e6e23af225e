"""Camera encodings, and folders as people really have them."""

import io
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from support import PLACES, localize, refusal
from vpr_ros.common import images
from vpr_ros.common.errors import VprError
from vpr_ros.localizer import Localizer
from vpr_ros.maps.map import Map
from vpr_ros.sources.folder import image_files, read_image
from vpr_ros.sources.messages import decode_image


def encoded(bgr, encoding, bits=16):
    name = encoding.rstrip("0123456789")
    if name.startswith("bayer_"):
        pixels = np.empty(bgr.shape[:2], np.uint8)
        for (row, column), colour in zip(np.ndindex(2, 2), name[6:], strict=True):
            pixels[row::2, column::2] = bgr[row::2, column::2, "bgr".index(colour)]
    elif name == "nv":
        luma, chroma = np.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), [len(bgr)])
        pairs = chroma.reshape(2, -1)[:: 1 if encoding == "nv12" else -1].T
        return np.vstack([luma, pairs.reshape(chroma.shape)])
    elif "yu" in name or "yv" in name:
        first = encoding in ("yuv422", "uyvy")
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_UYVY if first else cv2.COLOR_BGR2YUV_YUYV)
    elif name != "bgr":
        pixels = cv2.cvtColor(
            bgr, getattr(cv2, f"COLOR_BGR2{name.upper().replace('MONO', 'GRAY')}")
        )
    else:
        pixels = bgr
    return pixels.astype(np.uint16) << (bits - 8) if encoding.endswith("16") else pixels


def message(bgr, encoding, bits=16, padding=0, big=False):
    pixels = encoded(bgr, encoding, bits)
    rows = (pixels.byteswap() if big else pixels).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, [(0, 0), (0, padding)], constant_values=255)
    shape = {"height": bgr.shape[0], "width": bgr.shape[1], "step": rows.shape[1]}
    return SimpleNamespace(encoding=encoding, is_bigendian=big, data=rows.tobytes(), **shape)


COLOUR = ["bgr8", "rgb8", "rgba8", "bgra8", "rgb16", "nv12", "nv21"]
COLOUR += ["yuv422", "uyvy", "yuv422_yuy2", "yuyv"]
COLOUR += [f"bayer_{order}{bits}" for order in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)]


@pytest.mark.parametrize("encoding", COLOUR)
@pytest.mark.parametrize("layout", [{}, {"padding": 14, "big": True}])
def test_colour_encodings_give_the_picture(day_images, encoding, layout):
    smooth = cv2.GaussianBlur(day_images[0], (0, 0), 2)
    assert (
        np.abs(decode_image(message(smooth, encoding, **layout)).astype(int) - smooth).mean() < 1.5
    )


@pytest.mark.parametrize(
    ("encoding", "bits"), [("mono8", 8), *(("mono16", b) for b in (10, 12, 16))]
)
def test_grey_encodings_give_the_picture(day_images, encoding, bits):
    decoded = decode_image(message(day_images[0], encoding, bits, padding=2, big=True))
    assert np.array_equal(decoded[..., 1], images.grey(day_images[0]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"encoding": "16UC1"}, "depth image"),
        ({"encoding": "32FC1"}, "depth image"),
        ({"encoding": "rbg8"}, "unknown image encoding"),
        ({"data": b"123"}, "too short"),
        ({"step": 10}, "too short"),
        ({"width": 100_000, "height": 100_000}, "pixels"),
        ({"width": 0}, "pixels"),
    ],
)
def test_bad_messages_are_refused_by_name(day_images, change, cause):
    with pytest.raises(VprError, match=cause):
        decode_image(SimpleNamespace(**vars(message(day_images[0], "bgr8")) | change))


@pytest.mark.parametrize("view", [np.s_[::3, ::3], np.s_[60:420], np.s_[:, 80:560]])
def test_another_resolution_or_aspect_ratio_still_matches(street_map, day_images, view):
    localizer = Localizer(Map(street_map))
    matches = [localizer.localize(np.ascontiguousarray(image[view])) for image in day_images[10:20]]
    assert abs(matches[-1].place - 19) <= 1 and matches[-1].accepted


@pytest.mark.parametrize(
    "names",
    [
        ["9.jpg", "10.JPG", "100.jpeg"],
        ["1305031452.5.png", "1305031452.75.png", "1305031453.1.png"],
        ["Café 2.png", "café 10.PNG", "Café 11.tif"],
    ],
)
def test_folders_are_in_natural_order_without_stray_files(tmp_path, names):
    for name in [*names, ".DS_Store", "._9.jpg", "Thumbs.db", "notes.txt"]:
        (tmp_path / name).touch()
    assert [file.name for file in image_files(tmp_path)] == names


def test_rotated_grey_alpha_and_deep_files_give_the_picture(day_images, tmp_path):
    image, file = day_images[0], tmp_path / "x.png"
    grey = cv2.cvtColor(images.grey(image), cv2.COLOR_GRAY2BGR)
    for encoding, bits in (
        ("bgra8", 8),
        ("mono8", 8),
        ("mono16", 12),
        ("bgr16", 16),
        ("bgr16", 10),
    ):
        cv2.imwrite(str(file), encoded(image, encoding, bits))
        assert np.array_equal(read_image(file), grey if "mono" in encoding else image), encoding
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(np.rot90(image[..., ::-1])).save(file, exif=exif)
    assert np.array_equal(read_image(file), image)


def test_a_huge_file_is_refused_before_it_is_decoded():
    Image.new("1", (9000, 9000)).save(stream := io.BytesIO(), "png")
    with pytest.raises(VprError, match="9000x9000"):
        images.decode(stream.getvalue())


def test_a_broken_image_is_named_and_the_old_results_stay(light_map, day, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    whole = (day / "0.jpg").read_bytes()
    (folder / "0.jpg").write_bytes(whole)
    (folder / "1.jpg").write_bytes(whole[: len(whole) // 2])
    (out := tmp_path / "out.csv").write_text("earlier")
    assert "1.jpg: broken image" in refusal("localize", light_map, folder, "--out", out)
    assert "1.jpg" in refusal("map", "build", folder, "--out", tmp_path / "m", "--preset", "light")
    assert out.read_text() == "earlier" and {f.name for f in tmp_path.iterdir()} == {
        "frames",
        "out.csv",
    }


def test_a_blank_frame_has_a_row_but_no_place(light_map, day_images, tmp_path):
    for index, image in enumerate(day_images):
        cv2.imwrite(str(tmp_path / f"{index}.jpg"), image * (index != 20))
    result = localize(light_map, tmp_path, tmp_path / "out.csv")
    assert list(result["place"]) == [-1 if index == 20 else index for index in range(PLACES)]
