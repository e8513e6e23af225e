"""The arguments of a launch file, and the parameters that a bringup sets for all its nodes."""

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from vpr_ros.common.errors import is_misspelt, unknown

BRINGUP_ARGUMENTS = {"map", "namespace", "params_file", "use_sim_time", "rviz"}  # it has its own
LAUNCH_OPTIONS = {  # arguments that launch reads itself
    "emulate_tty",
    "launch-prefix",
    "launch-prefix-filter",
    "sigkill_timeout",
    "sigterm_timeout",
}


def descriptions(graph: str) -> dict[str, str]:
    """Each argument with its help text. tools/reference.py writes them from the settings."""
    graphs: dict[str, dict[str, str]] = json.loads(
        Path(__file__).with_name("arguments.json").read_bytes()
    )
    return graphs[graph]


def check_names(passed: Iterable[str], known: Collection[str], strict: bool) -> list[str]:
    """A warning for each argument that is not ours. If `strict`, a misspelt one is an error."""
    warnings = []
    for name in sorted({*passed} - {*known} - LAUNCH_OPTIONS):
        if not is_misspelt(name, known):
            warnings.append(f"ignoring the unknown argument '{name}'")
        elif strict:
            raise unknown("argument", name, known)
        else:
            warnings.append(f"ignoring the {unknown('argument', name, known)}")
    return warnings


def check_passed_on(typed: Iterable[str], passed: Iterable[str], known: Iterable[str]) -> list[str]:
    """A warning for each `name:=value` of ours that was typed for a bringup, and stops there."""
    names = {argument.partition(":=")[0] for argument in typed}
    stopped = (names & {*known}) - {*passed} - BRINGUP_ARGUMENTS
    return [f"'{name}' is not used: the include does not pass it on" for name in sorted(stopped)]


def given_values(values: Mapping[str, str], known: Collection[str]) -> dict[str, str]:
    """An empty argument leaves its value to the parameter files."""
    return {name: value for name, value in values.items() if name in known and value}


def shared_files(global_params: Iterable[Any], known: Collection[str], folder: Path) -> list[str]:
    """launch_ros's parameters for all nodes, which are files and (name, value) pairs, as files.

    A pair becomes a `/**` block, by which the nodes know that it may be meant for others.
    """
    files = []
    for index, entry in enumerate(global_params):
        if not isinstance(entry, tuple):
            files.append(str(Path(entry).absolute()))
        elif entry[0] in known:
            block = {"/**": {"ros__parameters": {entry[0]: entry[1]}}}
            file = folder / f"shared_{index}.yaml"
            file.write_text(json.dumps(block, default=list, ensure_ascii=False), encoding="utf-8")
            files.append(str(file))
    return files
