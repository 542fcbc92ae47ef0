"""Builds the command line. Each option also gets an environment variable and a key in the TOML file."""

import atexit
import gc
import logging
import os
import sys
import tomllib
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer

from driftwake.cli import commands
from driftwake.cli.options.groups import expand_option_groups
from driftwake.core.errors import DriftwakeError, InputError


def main() -> None:
    # Imports create many objects and no garbage. Scanning them, then and at exit, is 20% of a short run.
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)
    # No command multiplies large matrices, and idle OpenBLAS threads busy-wait on the other cores at startup.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s", handlers=[_StderrHandler()])
    logging.getLogger("driftwake").setLevel(logging.INFO)
    try:
        build_application()(prog_name="driftwake")
    except (DriftwakeError, OSError) as error:
        print(f"driftwake: {error}", file=sys.stderr)
        sys.exit(1)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)  # looked up per call: a progress bar replaces sys.stderr


def build_application() -> Any:
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
    app.callback()(_apply_global_options)
    names = [module.name for module in iter_modules(commands.__path__)]
    if set(sys.argv[1:2]) & set(names) and "DRIFTWAKE_CONFIG" not in os.environ:
        names = sys.argv[1:2]  # only the top-level help and a config file need the other commands
    for name in names:
        app.command()(expand_option_groups(getattr(import_module(f"{commands.__name__}.{name}"), name)))
    group: Any = typer.main.get_command(app)
    for command in (group, *group.commands.values()):
        for name, option in _get_options(command).items():
            option.envvar = "DRIFTWAKE_" + name.upper().replace("-", "_")
    return group


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"driftwake {version('driftwake')}")
        raise typer.Exit


def _apply_global_options(
    context: typer.Context,
    config: Annotated[Path | None, typer.Option(help="A TOML file of default options.")] = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Online classifiers that follow concept drift, on Kafka.

    Any option can also be set in the --config file, or by an environment variable such as
    DRIFTWAKE_METRICS_PORT for --metrics-port.
    """
    if config:
        group: Any = context.command
        context.default_map = _read_defaults(config, group.commands)


def _get_options(command: Any) -> dict[str, Any]:
    """Return the configurable options by long name. Eager options, such as --version, are actions."""
    return {
        max(option.opts, key=len).lstrip("-"): option
        for option in command.params
        if option.param_type_name == "option" and not option.is_eager
    }


def _read_defaults(path: Path, subcommands: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Top-level keys apply to every command that has the option. A command's own table overrides them."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    tables = {name: document.pop(name) for name in subcommands if isinstance(document.get(name), dict)}
    defaults: dict[str, dict[str, Any]] = {name: {} for name in subcommands}
    for table_name, table in [(None, document), *tables.items()]:
        for key, value in table.items():
            options = {
                name: option
                for name in ([table_name] if table_name else subcommands)
                if (option := _get_options(subcommands[name]).get(key.replace("_", "-")))
            }
            if not options:
                raise InputError(f"{path}: {key!r} is not an option of {table_name or 'any command'}")
            for name, option in options.items():
                needs_list = option.multiple and not isinstance(value, list)
                defaults[name][option.name] = [value] if needs_list else value
    return defaults
