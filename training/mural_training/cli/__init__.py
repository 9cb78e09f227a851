"""The `mural-train` command. Commands import torch lazily, so that `--help` is fast."""

from importlib.util import find_spec

import click

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.cli.output import ErrorReportingGroup
from mural_training.cli import detection, figures, restoration

REQUIRED_PACKAGES = ("torch", "ultralytics", "pydantic")


@click.group(
    cls=ErrorReportingGroup,
    commands=[
        detection.train_model,
        detection.export_model,
        detection.evaluate_model,
        figures.draw_heatmaps,
        figures.draw_augmentations,
        restoration.restoration_group,
    ],
)
def main() -> None:
    """Train and evaluate the models that Mural Survey runs."""
    if not all(map(find_spec, REQUIRED_PACKAGES)):
        raise MuralError(
            "train_extra_missing",
            localize(
                'Training requires the train extra. In the source tree: pip install ".[train]"'
            ),
        )
