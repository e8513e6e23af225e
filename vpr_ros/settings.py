"""Typed settings. One field feeds the ROS parameter, the CLI option and the reference page."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from vpr_ros.common.errors import VprError, unknown

# Read when torch is imported. By default its idle threads spin for so long that they take a third
# of the time from ONNX Runtime, or from the next node.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")

MAX_CANDIDATES = 1000  # to re-rank; they take 25 MB of local features

S = TypeVar("S", bound="Settings")
Sections = dict[str, dict[str, Any]]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        coerce_numbers_to_str=True,
    )

    @classmethod
    def parse(cls: type[S], values: Mapping[str, Any], prefix: str = "") -> S:
        """Validate what a user gave, naming the first setting at fault."""
        for key in sorted(values.keys() - cls.model_fields.keys(), key=str):
            raise unknown("setting", f"{prefix}{key}", (prefix + k for k in cls.model_fields))
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            raise VprError(f"{prefix}{name} = {fault['input']!r}: {fault['msg']}") from None

    @classmethod
    def pick(cls: type[S], values: Mapping[str, Any]) -> S:
        """Validate those of `values` that belong to this class."""
        return cls.parse({key: values[key] for key in cls.model_fields if key in values})


class Compute(Settings):
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where networks and scoring run; auto prefers CUDA."
    )
    precision: Literal["auto", "float32"] = Field(
        "auto", description="auto is float16 on CUDA and int8 on a CPU with int8 instructions."
    )
    threads: int = Field(0, ge=0, le=256, description="CPU threads for one frame; 0 is all cores.")

    @property
    def thread_count(self) -> int:
        return self.threads or cores()

    @property
    def workers(self) -> int:
        """How many frames can be worked on side by side without fighting over cores."""
        return max(1, cores() // self.thread_count)

    def side_by_side(self) -> "Compute":
        """For work on many frames: a core that has a frame to itself never waits for another."""
        return self.model_copy(update={"threads": self.threads or 1})


def cores() -> int:
    """Those that this process may use; the workers of `torchrun` share a machine's."""
    return max(1, len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def names(text: str) -> list[str]:
    """Split "a, b" into its distinct names."""
    return list(dict.fromkeys(text.replace(",", " ").split()))


def read_sections(file: str | Path | None, assignments: Iterable[str] = ()) -> Sections:
    """Read a YAML file of `section: {key: value}`, then apply `section.key=value` on top."""
    try:
        sections = (yaml.safe_load(Path(file).read_bytes()) if file else None) or {}
    except yaml.YAMLError as error:
        raise VprError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise VprError(f"{file} must hold sections of settings, such as 'sce: {{clusters: 32}}'")
    for assignment in assignments:
        path, equals, value = assignment.partition("=")
        section, dot, key = path.partition(".")
        if not (equals and dot):
            raise VprError(f"'{assignment}' is not of the form section.key=value")
        sections.setdefault(section, {})[key] = value
    return sections


def limits(field: FieldInfo) -> tuple[Any, ...]:
    """The two ends of a number's range, the choices of a word, or nothing."""
    if get_origin(field.annotation) is Literal:
        return get_args(field.annotation)
    return tuple(getattr(m, k) for k in ("gt", "ge", "le") for m in field.metadata if hasattr(m, k))
