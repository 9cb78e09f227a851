"""`mural remember`."""

from pathlib import Path

import click

from mural_core.api.adaptation import remember_model
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE
from mural_core.cli.output import print_result


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@click.argument("model", type=PATH_TYPE, required=False)
def remember(catalog: Path, model: Path | None) -> None:
    """Make MODEL, an ONNX file or fast, the cave's model. Without MODEL, restore YOLO Mural."""
    remember_model(catalog, model)
    text = localize("{catalog} now uses {model}.", catalog=catalog, model=model or "YOLO Mural")
    print_result(text, catalog=str(catalog.resolve()))
