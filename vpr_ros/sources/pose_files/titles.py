"""What the title of one column says: the quantity, and its unit."""

import math
import re
from typing import NamedTuple

METRES = {
    "m|meters?|metres?": 1.0,
    "mm|millimeters?|millimetres?": 1e-3,
    "cm|centimeters?|centimetres?": 1e-2,
    "dm": 0.1,
    "km|kilometers?|kilometres?": 1e3,
    "ft|feet|foot": 0.3048,
    "in|inch|inches": 0.0254,
}
DEGREE = math.pi / 180
RADIANS = {"rad|rads|radians?": 1.0, "deg|degs|degrees?": DEGREE, "mrad": 1e-3}
SECONDS = {
    "s|secs?|seconds?": 1.0,
    "ms|msecs?|millis|milliseconds?": 1e-3,
    "us|usecs?|micros|microseconds?": 1e-6,
    "ns|nsecs?|nanos|nanosecs?|nanoseconds?": 1e-9,
}
DEGREES = {"deg|degs|degrees?|dd": 1.0, "rad|rads|radians?": 1 / DEGREE, "e7": 1e-7}

POSITION = "(p|t|pos|position|trans|translation|loc|location|coord|coordinate|center|centre|prsr)"
QUATERNION = "(q|quat|quaternion|o|ori|orient|orientation|r|rot|rotation|qrs)"
IMAGE = "(image|img|photo|picture|pic|file|rgb)"

# Each quantity with the titles that mean it, without spaces or signs, and with its units.
QUANTITIES: dict[str, tuple[str, dict[str, float]]] = {
    "name": (f"(frame|{IMAGE})*(name|path)|{IMAGE}+", {}),
    "valid": ("(is)?valid", {}),
    "place": ("place", {}),  # its number in a map
    "number": (f"({IMAGE}|frame|keyframe)?(id|index|idx|seq|number|num|no|nr|key)|frame|i|n", {}),
    "time": ("t|[a-z]*time|[a-z]*timestamp|capturedat|utc", SECONDS),
    # Of a ROS header, which may have it in two parts. It is preferred to the time of arrival.
    "stamp": ("stamp|(?=[nmu]?sec|nanosec)", SECONDS),
    **{axis: (f"{POSITION}?{axis}|{axis}{POSITION}", METRES) for axis in "xyz"},
    "east": (f"{POSITION}?(e|east|easting)", METRES),
    "north": (f"{POSITION}?(north|northing)", METRES),
    "down": (f"{POSITION}?down", METRES),
    "latitude": ("lat|latitude", DEGREES),
    "longitude": ("lon|lng|long|longitude", DEGREES),
    "altitude": ("alt|altitude|ele|elev|elevation|height|up", METRES),
    **{
        f"q{axis}": (f"{QUATERNION}({axis}|{other})|{axis}(q|quat)", {})
        for axis, other in zip("xyzw", "ijkr", strict=True)
    },
    **{f"q{index}": (f"(q|quat|quaternion){index}", {}) for index in range(5)},
    **{f"r{row}{column}": (f"[rm]{row}{column}", {}) for row in "123" for column in "123"},
    "roll": ("(euler)?roll(angle)?", RADIANS),
    "pitch": ("(euler)?pitch(angle)?", RADIANS),
    # Counterclockwise from x.
    "yaw": ("(euler)?yaw(angle)?|theta|th|psi|phi|angle|ang|rot|rotation", RADIANS),
    # Clockwise from north.
    "bearing": ("(compass)?(bearing|azimuth)|compass(heading|angle)?|course|cog|ca", RADIANS),
    # Either of those two.
    "heading": ("heading(angle)?|hdg|direction|dir|orientation", RADIANS),
}
# Words that say whose pose it is, or where it comes from, and do not change its meaning.
QUALIFIER = (
    "(field|msg|header|pose|transform|data|robot|base|link|camera|cam|world|map|global|local|odom"
    "|amcl|slam|gps|gnss|utm|enu|gt|groundtruth|true|est|estimated)"
)
# Words that show a column to be no part of the pose.
UNRELATED = re.compile(
    r"\b(v[xyz]?|vel\w*|speed|twist|rate|acc\w*|gyro\w*|bias|cov\w*|var\w*|std\w*|sd|sigma|err\w*"
    r"|[hvp]dop|sat\w*|fix|status|quality|conf\w*|score|weight|label|recording|zone|date|count"
    r"|inliers|exposure|gain|temp\w*|batt\w*|volt\w*|width|size|dist\w*|notes?|comments?"
    r"|description)\b"
)
# Beside an orientation these are rates or accelerations. Without one, they may be it.
LIKE_AN_ORIENTATION = re.compile(r"\b([aw][xyz]|angular|linear|yaw|heading|theta)\b")


class Column(NamedTuple):
    number: int  # from 0
    title: str
    quantity: str = ""  # empty if the title is not understood
    unit: float | None = None  # in metres, radians or seconds; a latitude's in degrees


def understand(number: int, title: str) -> Column:
    text = "" if is_unrelated(title) else "".join(_words(title))
    for quantity, (titles, units) in QUANTITIES.items():
        start = f"{QUALIFIER}*({titles}){QUALIFIER}*"
        if re.fullmatch(start, text):
            return Column(number, title, quantity)
        for spellings, unit in units.items():
            if re.fullmatch(f"{start}(in)?({spellings})", text):
                return Column(number, title, quantity, unit)
    return Column(number, title)


def is_unrelated(title: str) -> bool:
    return bool(UNRELATED.search(" ".join(_words(title))))


def is_like_an_orientation(title: str) -> bool:
    return bool(LIKE_AN_ORIENTATION.search(" ".join(_words(title))))


def is_same_but_for_unit(first: Column, second: Column) -> bool:
    def stem(column: Column) -> list[str]:
        words = _words(column.title)
        return words[:-1] if column.unit else words

    return first.unit != second.unit and stem(first) == stem(second)


def is_unit(text: str) -> bool:
    spellings = "|".join([*METRES, *RADIANS, *SECONDS])
    return bool(re.fullmatch(spellings, "".join(_words(text))))


def _words(title: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower()
    spelt = re.sub("[°º]", " deg", re.sub("[µμ]", "u", spaced)).replace("θ", "theta")
    return re.findall(r"[^\W\d_]+|\d+", spelt)
