"""The commands that train, export and evaluate detectors."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mural_training.cli.options import (
    EXISTING_FILE,
    initial_weights_option,
    model_argument,
    output_directory_option,
    recipe_argument,
    weights_argument,
)

if TYPE_CHECKING:
    from mural_training.recipes.detection import DetectionRecipe


def _parse_class_mapping(
    _context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("expected NAME=CLASS, for example damage=falloff.")
    return dict(pair.rsplit("=", 1) for pair in pairs)


def _add_data_options(command: Callable) -> Callable:
    data_option = click.option(
        "--data",
        "data_root",
        type=click.Path(exists=True, path_type=Path),
        required=True,
        help="A directory of images and labels, or a reviewed catalog.",
    )
    rename_option = click.option(
        "--rename",
        "class_mapping",
        multiple=True,
        metavar="NAME=CLASS",
        callback=_parse_class_mapping,
        help="Map a class in the data to a class of the model, or to 'ignore'. Masks are 'damage'.",
    )
    return data_option(rename_option(output_directory_option(command)))


def _load_recipe(
    path: Path, data_root: Path, class_mapping: dict[str, str], fold: str | None = None
) -> "DetectionRecipe":
    from mural_training.recipes.detection import load_detection_recipe

    recipe = load_detection_recipe(path, data_root, fold)
    return recipe.model_copy(update={"class_mapping": recipe.class_mapping | class_mapping})


@click.command("train")
@recipe_argument
@_add_data_options
@initial_weights_option
@click.option(
    "--teacher",
    "teacher_weights",
    type=EXISTING_FILE,
    help="Weights of a damage network that labels every pixel of the recipe's murals.",
)
@click.option(
    "--hold-out",
    "fold",
    metavar="FOLD",
    help="Train without this entry of [data.folds], and score on it. No model is exported.",
)
def train_model(
    recipe_path: Path,
    data_root: Path,
    class_mapping: dict[str, str],
    output_directory: Path,
    initial_weights: Path | None,
    teacher_weights: Path | None,
    fold: str | None,
) -> None:
    """Train an ONNX damage or motif model from RECIPE. Repeat the command to resume."""
    from mural_training.pipelines.detection import train_and_export

    recipe = _load_recipe(recipe_path, data_root, class_mapping, fold)
    click.echo(train_and_export(recipe, output_directory, initial_weights, teacher_weights))


@click.command("export")
@recipe_argument
@weights_argument
@_add_data_options
def export_model(
    recipe_path: Path,
    weights_path: Path,
    data_root: Path,
    class_mapping: dict[str, str],
    output_directory: Path,
) -> None:
    """Export WEIGHTS to ONNX with the model settings of RECIPE."""
    from mural_training.pipelines.detection import export_weights

    recipe = _load_recipe(recipe_path, data_root, class_mapping)
    click.echo(export_weights(recipe, output_directory, weights_path))


@click.command("evaluate")
@model_argument
@_add_data_options
@click.option(
    "--confidence",
    type=click.FloatRange(0, 1, min_open=True),
    help="The minimum confidence that counts towards mAP.  [default: the model's]",
)
@click.option("--reduction", type=click.IntRange(1), default=1, help="Downsample by this factor.")
@click.option(
    "--every-picture",
    "include_training",
    is_flag=True,
    help="Use all images, for a data set that the model was not trained on.",
)
@click.option(
    "--labels", "labels_path", type=EXISTING_FILE, help="A motif box file for images under --data."
)
@click.option(
    "--stress",
    "corruption",
    type=click.Choice(["occlusion", "blur"]),
    help="Corrupt the images first.",
)
def evaluate_model(
    model_path: Path, data_root: Path, output_directory: Path, **options: Any
) -> None:
    """Evaluate an ONNX MODEL on a data set's held-out images, and plot the results."""
    from tabulate import tabulate

    from mural_training.evaluation.detection import evaluate_detector

    result = evaluate_detector(model_path, data_root, output_directory, **options)
    rows = [{"class": name} | metrics for name, metrics in result["classes"].items()]
    click.echo(tabulate(rows, "keys", floatfmt=".3f", missingval="-"))
    click.echo(
        "{pictures} images. One {tile_px} px tile: {parameters:,} parameters, {GFLOPs:.2f} GFLOPs, "
        "{latency_ms:.1f} ms on one core.".format(**result, **result["costs"])
    )
