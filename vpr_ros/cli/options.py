"""Options that several commands share, and options made from settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from vpr_ros.settings import Sections, Settings, limits, names, read_sections
from vpr_ros.techniques import registry

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


def options_of(*kinds: type[Settings], without: tuple[str, ...] = ()) -> Callable[[F], F]:
    fields = {name: field for kind in kinds for name, field in kind.model_fields.items()}

    def decorate(command: F) -> F:
        for name, field in reversed(fields.items()):
            if name in without:
                continue
            flag, kind = f"--{name.replace('_', '-')}", field.annotation
            if kind is bool:
                flag += f"/--no-{flag[2:]}" * field.default
            choices = limits(field) if isinstance(field.default, str) else ()
            command = click.option(
                flag,
                type=click.Choice(choices) if choices else None if kind is bool else kind,
                is_flag=kind is bool or None,
                default=field.default,
                show_default=bool(field.default),
                help=field.description,
            )(command)
        return command

    return decorate


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Only those options that the user typed."""
    source = click.get_current_context().get_parameter_source
    return {
        name: value for name, value in values.items() if source(name) != ParameterSource.DEFAULT
    }


def configurable(command: F) -> F:
    file = click.option("--config", type=PATH, help="A YAML file of technique settings.")
    each = click.option(
        "--set", multiple=True, metavar="TECHNIQUE.KEY=VALUE", help="One such setting."
    )
    return file(each(command))


def with_recipe(command: F) -> F:
    presets = click.Choice(list(registry.PRESETS))
    preset = click.option("--preset", type=presets, default="default", help="A set of techniques.")
    techniques = click.option("--techniques", default="", help="Or their names, as a,b.")
    return preset(techniques(configurable(command)))


def sections(values: dict[str, Any]) -> Sections:
    return registry.checked(read_sections(values["config"], values["set"]))


def recipe(values: dict[str, Any]) -> Sections:
    return registry.recipe(values["preset"], names(values["techniques"]), sections(values))
