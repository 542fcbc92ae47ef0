"""Lets a command receive several options as one parameter."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any, get_args


@dataclass(frozen=True)
class OptionGroup:
    """In `Annotated[T, OptionGroup(factory)]`, the parameters of `factory` are options, and it returns T.

    `--help` evaluates all annotations of `factory`. If T is slow to import, use a dataclass of options with a
    method that builds it.
    """

    factory: Callable[..., Any]
    excluded: Collection[str] = ()

    @property
    def options(self) -> list[Parameter]:
        parameters = signature(self.factory).parameters
        return [parameter for name, parameter in parameters.items() if name not in self.excluded]


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` for Typer, with each group parameter replaced by the group's options."""
    groups: dict[str, OptionGroup] = {}
    options: list[Parameter] = []
    for parameter in signature(command).parameters.values():
        match get_args(parameter.annotation):
            case (_, OptionGroup() as group):
                groups[parameter.name] = group
                options += group.options
            case _:
                options.append(parameter)

    @wraps(command)
    def run_command(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group.factory(**{option.name: values.pop(option.name) for option in group.options})
        command(**values)

    keyword_options = [option.replace(kind=Parameter.KEYWORD_ONLY) for option in options]
    run_command.__signature__ = Signature(keyword_options)  # type: ignore[attr-defined]
    run_command.__annotations__ = {option.name: option.annotation for option in options}
    return run_command
