"""Pixels. Every image inside the package is 8-bit BGR."""

import io
import warnings

import cv2
import numpy as np
from PIL import Image, ImageOps

from vpr_ros.common.arrays import Array, unit
from vpr_ros.common.errors import VprError
from vpr_ros.common.levels import to_8_bits

Size = tuple[int, int]  # width, height

MAX_PIXELS = 64_000_000
TIFF_SIGNATURES = (b"II*\0", b"MM\0*")
KEYFRAME_SIDE = 640
KEYFRAME_BYTES = 48_000
BLANK_CONTRAST = 2.0  # grey levels
# Detail is what a blur takes from a miniature of the image: some grey levels, or in a dim image a
# share of its contrast. A bare wall has none, and a dead camera's clock 7%. A dark street has 20%.
DETAIL_BLUR, DETAIL_LEVELS, DETAIL_OF_CONTRAST = 1.5, 1.5, 0.15
MIN_DETAIL_SHARE = 0.12
BORDER = 3  # pixels of the miniature, within which the blur is one-sided

warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS is stricter


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise VprError(f"the image is {width}x{height}; it must have 1 to {MAX_PIXELS:,} pixels")


def decode(data: bytes) -> Array:
    """Decode an image file, upright. Unlike OpenCV, Pillow notices when one is cut short."""
    try:
        with Image.open(io.BytesIO(data)) as image:
            check_size(*image.size)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith(("I", "F")):
                return cv2.cvtColor(to_8_bits(np.asarray(image)), cv2.COLOR_GRAY2BGR)
            rgb = image if image.mode == "RGB" else image.convert("RGB")
            pixels = cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)
            if image.format in ("PNG", "TIFF") and pixels.max() < 16:
                # Pillow keeps the high byte of 16-bit colour, which may be next to empty.
                return _decode_deep_colour(data)
            return pixels
    except Image.UnidentifiedImageError:
        if data.startswith(TIFF_SIGNATURES):  # Pillow has no mode for colour in floating point
            return _decode_deep_colour(data)
        raise VprError("not an image in a known format") from None
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise VprError(f"broken image: {error}") from None


def _decode_deep_colour(data: bytes) -> Array:
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise VprError("broken image, or an unusual kind of pixels; save it as PNG")
    check_size(*size(pixels))
    return to_8_bits(pixels)


def decode_grey(data: bytes) -> Array:
    """Of an image that this package has encoded. It skips a JPEG's colour, and so half the time."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
    if pixels is None:
        raise VprError("a stored image is damaged")
    return pixels


def size(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def size_of(data: bytes) -> Size:
    """Of an encoded image, from its header alone."""
    try:
        return Image.open(io.BytesIO(data)).size
    except OSError:
        raise VprError("a stored image is damaged") from None


def suffix_of(data: bytes) -> str:
    """Of the file name for an image that this package has encoded."""
    return ".png" if data.startswith(b"\x89PNG") else ".jpg"


def as_bgr(image: object) -> Array:
    """An image from a caller of the library: 8-bit, and BGR or grey."""
    if not isinstance(image, np.ndarray):
        raise VprError(f"the image is {type(image).__name__}, not an array; could it be read?")
    if image.dtype != np.uint8 or not image.size or image.shape[2:] not in ((), (3,)):
        raise VprError(f"the image is {image.dtype} {image.shape}; it must be 8-bit BGR or grey")
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


def encode_jpeg(image: Array, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_png(image: Array) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def encode_keyframe(image: Array) -> bytes:
    """The most faithful file that fits the storage budget of one place."""
    image = fit_within(image, KEYFRAME_SIDE)
    if image.size < 2 * KEYFRAME_BYTES:
        data = encode_png(image)
        if len(data) <= KEYFRAME_BYTES:
            return data
    for quality in (95, 85, 70, 55, 40, 25):
        if len(data := encode_jpeg(image, quality)) <= KEYFRAME_BYTES:
            break
    return data


def resize(image: Array, size: Size) -> Array:
    """Average when shrinking, interpolate when enlarging."""
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    if width < size[0] and height < size[1]:
        return cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)
    while width >= 2 * size[0] and height >= 2 * size[1]:  # OpenCV halves several times faster
        width, height = width // 2, height // 2
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def shrink(image: Array, size: Size) -> Array:
    """Resize to at most `size` along each axis."""
    return resize(image, (min(image.shape[1], size[0]), min(image.shape[0], size[1])))


def fit_within(image: Array, side: int) -> Array:
    """Shrink to at most `side` pixels either way, keeping the shape."""
    height, width = image.shape[:2]
    scale = min(1, side / max(width, height))
    return resize(image, (max(1, round(width * scale)), max(1, round(height * scale))))


def grey(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def grey_keyframe(image: Array) -> Array:
    """In grey, at the size at which a map stores its images."""
    return fit_within(grey(image), KEYFRAME_SIDE)


def is_blank(image: Array) -> bool:
    """A covered lens, a tunnel, a bare wall, or a dead camera that shows only a clock."""
    pixels = _miniature(image)
    if (contrast := pixels.std()) < BLANK_CONTRAST:
        return True
    detail = np.abs(pixels - cv2.GaussianBlur(pixels, (0, 0), DETAIL_BLUR))
    has_detail = detail > min(DETAIL_LEVELS, DETAIL_OF_CONTRAST * contrast)
    return bool(has_detail[BORDER:-BORDER, BORDER:-BORDER].mean() < MIN_DETAIL_SHARE)


def thumbnail(image: Array) -> Array:
    """A unit vector whose dot product with another is the correlation of the two pictures."""
    pixels = _miniature(image).ravel()
    return unit(pixels - pixels.mean())


def _miniature(image: Array) -> Array:
    return resize(grey(image), (56, 42)).astype(np.float32)


def random_view(image: Array, rng: np.random.Generator, reach: float) -> Array:
    """Stretch to the full frame four points, each within `reach` of the size from its corner."""
    size = image.shape[1::-1]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    points = np.abs(corners - rng.uniform(0, reach, (4, 2)))
    warp = cv2.getPerspectiveTransform(*(np.array([points, corners]) * size).astype(np.float32))
    return cv2.warpPerspective(image, warp, size)
