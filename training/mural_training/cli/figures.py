"""The commands that draw a diagnostic figure for one image."""

from pathlib import Path

import click

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_training.cli.options import EXISTING_FILE, weights_argument

image_argument = click.argument("image_path", metavar="IMAGE", type=EXISTING_FILE)
output_file_option = click.option(
    "--out",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The PNG file to write.",
)


def _validate_output_path(output_path: Path, image_path: Path) -> None:
    if output_path.suffix.lower() != ".png" or output_path.resolve() == image_path.resolve():
        raise MuralError(
            "invalid_figure_path",
            localize("--out {path} must end in .png and differ from IMAGE.", path=output_path),
        )


@click.command("explain")
@weights_argument
@image_argument
@output_file_option
@click.option(
    "--boxes", "use_box_head", is_flag=True, help="Explain the box head instead of the pixel head."
)
def draw_heatmaps(
    weights_path: Path, image_path: Path, output_path: Path, use_box_head: bool
) -> None:
    """Draw the Grad-CAM heatmap of each class that WEIGHTS detect in IMAGE."""
    from mural_training.datasets.labels import read_rgb
    from mural_training.evaluation.gradcam import compute_gradcam
    from mural_training.evaluation.plots import plot_heatmaps
    from mural_training.export.weights import load_detector
    from mural_training.networks.yolo_mural import YoloMural

    _validate_output_path(output_path, image_path)
    rgb, network = read_rgb(image_path), load_detector(weights_path)
    if not isinstance(network, YoloMural):
        raise MuralError(
            "damage_weights_required",
            localize(
                "{path} is a motif model, but explain needs a damage model.", path=weights_path
            ),
        )
    plot_heatmaps(rgb, compute_gradcam(network, rgb, use_box_head=use_box_head), output_path)
    click.echo(output_path)


@click.command("augmentations")
@image_argument
@output_file_option
def draw_augmentations(image_path: Path, output_path: Path) -> None:
    """Draw IMAGE under each augmentation of motif training."""
    from mural_training.datasets.labels import read_rgb
    from mural_training.evaluation.augmentation_gallery import generate_augmentation_examples
    from mural_training.evaluation.plots import plot_gallery

    _validate_output_path(output_path, image_path)
    plot_gallery(generate_augmentation_examples(read_rgb(image_path)), output_path)
    click.echo(output_path)
