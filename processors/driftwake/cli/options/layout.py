"""Options that assign roles to the fields of a record. Every command takes them as one `Layout`."""

from functools import partial
from typing import Annotated

import typer

from driftwake.cli.options.groups import OptionGroup
from driftwake.records.layout import Layout

_option = partial(typer.Option, metavar="FIELD", rich_help_panel="Record layout", show_default=False)
_list_option = partial(_option, metavar="FIELD,...")


def _build_layout(
    label_field: Annotated[
        str | None,
        _option(
            help="The label; join nested names with dots. If unset, a topic has the native format, and a "
            "file's label is the column label, class or target, or else the last."
        ),
    ] = None,
    id_field: Annotated[str | None, _option(help="The record's id, which is never a feature.")] = None,
    time_field: Annotated[str | None, _option(help="The event time: a date or a Unix time.")] = None,
    prediction_field: Annotated[str | None, _option(help="The prediction of an external model.")] = None,
    model_per: Annotated[
        str | None,
        _option(
            metavar="WHAT",
            help="One model per topic, key, partition or value of a field. "
            "If unset, key; with --label-field, topic.",
        ),
    ] = None,
    include: Annotated[list[str] | None, _list_option(help="Use only these features.")] = None,
    exclude: Annotated[list[str] | None, _list_option(help="Fields that are not features.")] = None,
    numeric: Annotated[list[str] | None, _list_option(help="Features to read as numbers.")] = None,
    nominal: Annotated[list[str] | None, _list_option(help="Features to read as categories.")] = None,
) -> Layout:
    return Layout(
        label=label_field,
        id=id_field,
        time=time_field,
        prediction=prediction_field,
        model_per=model_per,
        include=_split_names(include),
        exclude=_split_names(exclude),
        numeric=_split_names(numeric),
        nominal=_split_names(nominal),
    )


def _split_names(values: list[str] | None) -> tuple[str, ...]:
    return tuple(name.strip() for value in values or () for name in value.split(",") if name.strip())


RecordLayout = Annotated[Layout, OptionGroup(_build_layout)]
FieldLayout = Annotated[Layout, OptionGroup(_build_layout, excluded=("model_per",))]
