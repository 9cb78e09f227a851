"""The options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from mural_core.base.constants import CHINESE_SITE_NAMES
from mural_core.base.i18n import LANGUAGES
from mural_core.cli.path_arguments import parse_path


class _PathType(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return parse_path(value)


# The engine validates paths itself, so that its errors can state the fix.
PATH_TYPE = _PathType()
_FILTER_PARAMETERS = ("wall", "survey", "since", "until", "classes", "status", "confidence")

Decorator = Callable[[Callable], Callable]


def _combine_options(*options: Decorator) -> Decorator:
    """Return a decorator that adds `options` in the order in which --help lists them."""

    def add_options(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="The output format.",
)
language_option = click.option(
    "--language",
    type=click.Choice(LANGUAGES, case_sensitive=False),
    default="en",
    show_default=True,
    help="The language of class names, headings and notes: English, Chinese or both.",
)
site_option = click.option(
    "--site",
    help="".join(f"{name} ({chinese}), " for name, chinese in CHINESE_SITE_NAMES.items())
    + "or any other site.",
)
catalog_option = click.option(
    "--catalog", required=True, type=PATH_TYPE, help="The cave's .gpkg file; created if missing."
)
cave_option = click.option("--cave", help="The cave's name.  [default: the catalog's file name]")
wall_name_option = click.option("--wall", help="The wall's name.  [default: the image's file name]")
mosaic_date_option = click.option(
    "--survey", metavar="DATE", help="The date of the photographs.  [default: today]"
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run the tiles on this Dask scheduler's workers."
)
survey_date_option = click.option(
    "--survey", metavar="DATE", help="The survey date.  [default: the wall's latest]"
)
confidence_option = click.option(
    "--confidence",
    type=click.FloatRange(0, 1, min_open=True),
    help="The minimum confidence of a proposal.  [default: the model's]",
)
scale_options = _combine_options(
    click.option(
        "--pixel-size", metavar="LENGTH", help="The size of a pixel on the wall, such as 0.5mm."
    ),
    click.option("--units", metavar="UNIT", help="The unit of coordinates that have no CRS."),
)
model_options = _combine_options(
    click.option(
        "--model",
        type=PATH_TYPE,
        help="An ONNX model, or fast for the small bundled one.  "
        "[default: the cave's, or YOLO Mural]",
    ),
    confidence_option,
    click.option(
        "--resolution",
        metavar="LENGTH",
        help="The maximum pixel size of the model's input: a length, 2px or native.  "
        "[default: 0.5mm]",
    ),
)
_add_filter_options = _combine_options(
    click.option("--wall", help="Include only this wall.  [default: all]"),
    click.option(
        "--survey", metavar="DATE", help="Include only this survey.  [default: each wall's latest]"
    ),
    click.option("--since", metavar="DATE", help="Exclude surveys before this date or year."),
    click.option("--until", metavar="DATE", help="Exclude surveys after this date or year."),
    click.option("--class", "classes", multiple=True, help="Include only this class. Repeatable."),
    click.option(
        "--status",
        type=click.Choice(["proposed", "accepted", "rejected"], case_sensitive=False),
        help="Include only findings with this status.  [default: proposed and accepted]",
    ),
    click.option("--confidence", type=float, help="Exclude proposals below this confidence."),
)


def filter_options(command: Callable) -> Callable:
    """Add the filter options, and pass them to `command` as `filters`, a dict of API keywords."""

    @wraps(command)
    def invoke_with_filters(**options: Any) -> None:
        filters = {name: options.pop(name) for name in _FILTER_PARAMETERS}
        command(filters=filters, **options)

    return _add_filter_options(invoke_with_filters)
