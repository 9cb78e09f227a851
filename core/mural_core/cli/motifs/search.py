"""The command `mural search`."""

from pathlib import Path
from typing import Any

import click

from mural_core.api.motifs import DEFAULT_MAX_THUMBNAIL_COUNT, search_motifs
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE, format_option, language_option
from mural_core.cli.output import print_rows, show_progress
from mural_core.cli.path_arguments import expand_wildcards


@click.command()
@click.argument("motif")
@click.argument(
    "paths",
    metavar="CATALOG_OR_DIRECTORY...",
    nargs=-1,
    required=True,
    type=PATH_TYPE,
    callback=expand_wildcards,
)
@click.option("--site", help="Include only the caves of this site.")
@click.option("--accepted-only", is_flag=True, help="Exclude unreviewed proposals.")
@click.option("--out", type=PATH_TYPE, help="Write a gallery to this .html file.")
@click.option(
    "--most",
    "max_thumbnail_count",
    type=click.IntRange(1),
    default=DEFAULT_MAX_THUMBNAIL_COUNT,
    show_default=True,
    help="The maximum number of thumbnails.",
)
@click.option("--thumbnails", "include_thumbnails", is_flag=True, hidden=True)
@format_option
@language_option
def search(motif: str, paths: tuple[Path, ...], output_format: str, **options: Any) -> None:
    """List every MOTIF of a class across caves, as in: mural search horse caves --site Mogao"""
    with show_progress(localize("Searching")) as progress:
        result = search_motifs(motif, *paths, progress=progress, **options)
    print_rows(output_format, result.columns, result.rows, result.table)
