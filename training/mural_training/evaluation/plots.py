"""Figures for training runs and evaluations. Each function writes one image to `path`."""

from pathlib import Path

import numpy as np
import shapely
from matplotlib.figure import Figure
from shapely.plotting import patch_from_polygon

from mural_core.geometry.operations import convert_to_multipolygons
from mural_core.geometry.stitching import Finding
from mural_training.datasets.labels import LabelledImage

CLASS_COLOURS = ("red", "dodgerblue", "yellow", "lime", "magenta", "cyan")
GRID_COLUMN_COUNT = 6
DPI = 110


def plot_losses(losses: dict[str, np.ndarray], path: Path) -> None:
    """Plot each loss by step, with its moving average."""
    figure = Figure((3.2 * len(losses), 3), layout="constrained")
    for axes, (name, values) in zip(figure.subplots(1, len(losses)), losses.items(), strict=True):
        window_size = max(len(values) // 50, 1)
        moving_average = np.convolve(values, np.ones(window_size) / window_size, "valid")
        axes.plot(values, color="0.85", linewidth=0.5)
        axes.plot(range(window_size - 1, len(values)), moving_average)
        axes.set(title=f"{name} loss", xlabel="step")
    figure.savefig(path, dpi=DPI)


def plot_precision_recall(curves: dict[str, np.ndarray], path: Path) -> None:
    """Plot each class's precision, which is given at evenly spaced recalls from 0 to 1."""
    figure = Figure((5, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, precision in curves.items():
        axes.plot(np.linspace(0, 1, len(precision)), precision, label=name)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02), title="At IoU 0.5")
    axes.legend()
    figure.savefig(path, dpi=DPI)


def plot_confusion_matrix(
    counts: np.ndarray, classes: tuple[str, ...], path: Path, row_label: str = "predicted"
) -> None:
    size_inches = max(4.5, 0.45 * len(classes) + 1)
    figure = Figure((size_inches + 0.5, size_inches), layout="constrained")
    axes, names = figure.subplots(), [*classes, "background"]
    axes.imshow(counts, "Blues", vmin=0, vmax=1.6 * max(counts.max(), 1))
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, str(count), ha="center", va="center")
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(counts)), names[: len(counts)])
    axes.set(xlabel="labelled", ylabel=row_label)
    figure.savefig(path, dpi=DPI)


def _create_image_grid(cell_count: int) -> tuple[Figure, np.ndarray]:
    row_count = -(-cell_count // GRID_COLUMN_COUNT)
    figure = Figure((15, 2.7 * row_count), layout="constrained")
    cells = figure.subplots(row_count, GRID_COLUMN_COUNT).ravel()
    for axes in cells:
        axes.set_axis_off()
    return figure, cells


def plot_detections(
    examples: list[tuple[LabelledImage, list[Finding]]], classes: tuple[str, ...], path: Path
) -> None:
    """Plot each image twice: with its labels, and with its findings."""
    figure, cells = _create_image_grid(2 * len(examples))
    for axes_pair, (image, findings) in zip(cells.reshape(-1, 2), examples, strict=False):
        rgb = image.read_pixels()
        shapes_by_title = {
            image.path.name[-24:]: [(x.class_name, x.shape_px) for x in image.labels],
            "predicted": [(x.class_key, x.outline_px) for x in findings]
            + [(x.class_key, x.box_px or shapely.envelope(x.outline_px)) for x in findings],
        }
        for axes, (title, shapes) in zip(axes_pair, shapes_by_title.items(), strict=True):
            axes.imshow(rgb, extent=(0, *rgb.shape[1::-1], 0))
            axes.set_title(title, fontsize=8, parse_math=False)
            for name, shape in shapes:
                colour = CLASS_COLOURS[classes.index(name) % len(CLASS_COLOURS)]
                (outline,) = convert_to_multipolygons(np.array([shape]))
                axes.add_artist(patch_from_polygon(outline, fill=False, color=colour, lw=0.7))
    figure.savefig(path, dpi=DPI)


def plot_heatmaps(rgb: np.ndarray, heatmaps: dict[str, np.ndarray], path: Path) -> None:
    """Plot `rgb` alone, and then under each of `heatmaps`."""
    titles = ["", *heatmaps]
    figure = Figure((5 * len(titles), 5 * len(rgb) / rgb.shape[1] + 0.4), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(titles)), titles, strict=True):
        axes.imshow(rgb)
        axes.set_title(title)
        axes.set_axis_off()
        if title:
            axes.imshow(heatmaps[title], "inferno", vmin=0, vmax=1, alpha=0.6)
    figure.savefig(path, dpi=DPI)


def plot_gallery(images: dict[str, np.ndarray], path: Path) -> None:
    figure, cells = _create_image_grid(len(images))
    for axes, (title, rgb) in zip(cells, images.items(), strict=False):
        axes.imshow(rgb)
        axes.set_title(title)
    figure.savefig(path, dpi=DPI)
