"""Parameter types and options that several `mural-train` commands share."""

from pathlib import Path

import click

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)

recipe_argument = click.argument("recipe_path", metavar="RECIPE", type=EXISTING_FILE)
model_argument = click.argument("model_path", metavar="MODEL", type=EXISTING_FILE)
weights_argument = click.argument("weights_path", metavar="WEIGHTS", type=EXISTING_FILE)
output_directory_option = click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The output directory.",
)
initial_weights_option = click.option(
    "--start", "initial_weights", type=EXISTING_FILE, help="Trainable weights to fine-tune."
)
