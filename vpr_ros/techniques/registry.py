"""Which techniques there are, and the presets that combine them."""

import re
from collections.abc import Sequence
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any

from vpr_ros.common.errors import VprError, unknown
from vpr_ros.settings import Compute, Sections

if TYPE_CHECKING:
    from vpr_ros.techniques.base import Technique

GROUP = "vpr_ros.techniques"
BUILT_IN = ("sce", "hog", "cohog", "calc", "netvlad", "model")
PRESETS: dict[str, Sections] = {
    "default": {"sce": {}, "hog": {}},
    "paper": {"hog": {"published": True}, "cohog": {}, "calc": {}, "netvlad": {}},
    "light": {"hog": {}},
}
# Settings that can lead to code being run. They come from the user each time, never from a map.
CODE_SETTINGS = frozenset({"file", "hub", "entry", "arguments", "unused_imports"})


def available() -> dict[str, EntryPoint]:
    ours = [EntryPoint(n, f"vpr_ros.techniques.{n}:{n.capitalize()}", GROUP) for n in BUILT_IN]
    return {point.name: point for point in (*entry_points(group=GROUP), *ours)}


def recipe(
    preset: str = "default", names: Sequence[str] = (), sections: Sections | None = None
) -> Sections:
    """The settings of each technique of a new map."""
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    sections = checked(sections or {})
    chosen = {
        name: PRESETS[preset].get(name, {}) | sections.get(name, {})
        for name in names or PRESETS[preset]
    }
    return checked(chosen)


def checked(sections: Sections) -> Sections:
    for name, settings in sections.items():
        _entry_point(name, settings)
    return sections


def technique_type(name: str, settings: dict[str, Any]) -> "type[Technique[Any]]":
    kind: type[Technique[Any]] = _entry_point(name, settings).load()
    return kind


def create(name: str, settings: dict[str, Any], compute: Compute) -> "Technique[Any]":
    kind = technique_type(name, settings)
    values = {key: value for key, value in settings.items() if key != "type"}
    return kind(kind.Config.parse(values, f"{name}."), compute)


def without_code(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in CODE_SETTINGS}


def _entry_point(name: str, settings: dict[str, Any]) -> EntryPoint:
    """A section names its technique, unless it has a `type`."""
    kind, known = str(settings.get("type", name)), available()
    if kind not in known:
        raise unknown("technique", kind, known)
    if not re.fullmatch(r"[a-z][a-z0-9_]*", str(name)) or name == "route":
        raise VprError(f"'{name}' cannot name a technique: use a-z, 0-9 and _, and not 'route'")
    return known[kind]
