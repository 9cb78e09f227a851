"""The `mural-train restoration` commands."""

from pathlib import Path
from typing import Any

import click

from mural_training.cli.options import (
    EXISTING_DIRECTORY,
    initial_weights_option,
    model_argument,
    output_directory_option,
    recipe_argument,
)

data_option = click.option(
    "--data", "data_root", type=EXISTING_DIRECTORY, required=True, help="A directory of murals."
)


@click.group("restoration")
def restoration_group() -> None:
    """Train and evaluate AOT-GAN, the inpainting model of virtual restoration."""


@restoration_group.command("train")
@recipe_argument
@data_option
@output_directory_option
@initial_weights_option
def train_model(
    recipe_path: Path, data_root: Path, output_directory: Path, initial_weights: Path | None
) -> None:
    """Train an ONNX restoration model from RECIPE. Repeat the command to resume."""
    from mural_training.pipelines.inpainting import train_and_export
    from mural_training.recipes.inpainting import load_inpainting_recipe

    recipe = load_inpainting_recipe(recipe_path)
    click.echo(train_and_export(recipe, data_root, output_directory, initial_weights))


@restoration_group.command("evaluate")
@model_argument
@data_option
@output_directory_option
@click.option(
    "--holes",
    "mask_directory",
    type=EXISTING_DIRECTORY,
    help="A directory of damage masks.  [default: the held-out masks]",
)
@click.option(
    "--every-picture",
    "use_all_images",
    is_flag=True,
    help="Use all images, for murals that the model was not trained on.",
)
@click.option(
    "--crops",
    "crop_count",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="The number of crops per mural.",
)
def evaluate_model(
    model_path: Path, data_root: Path, output_directory: Path, **options: Any
) -> None:
    """Evaluate an ONNX MODEL on its held-out murals, against Telea and biharmonic inpainting."""
    from tabulate import tabulate

    from mural_training.evaluation.inpainting import evaluate_inpainting

    rows = evaluate_inpainting(model_path, data_root, output_directory, **options)
    click.echo(tabulate(rows, "keys", floatfmt=("",) * 4 + (".2f", ".2f", ".4f", ".1f", ".4f")))
