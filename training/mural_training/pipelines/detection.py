"""The detector pipeline: training and export."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_training.evaluation.plots import plot_losses
from mural_training.export.detection import export_detector, supports_dynamic_input
from mural_training.export.weights import load_detector, save_detector
from mural_training.networks.dkr_yolo.network import DkrYolo
from mural_training.networks.registry import Detector, build_detector, convert_detector
from mural_training.networks.yolo_mural import YoloMural
from mural_training.pipelines.murals import VALIDATION_NAME, MuralTraining, sample_calibration_tiles
from mural_training.recipes.detection import DetectionRecipe
from mural_training.samplers.damage import DamageSampler
from mural_training.samplers.motifs import MotifSampler, create_motif_sampler
from mural_training.trainers.detection import train_detector
from mural_training.trainers.objectives import LOSS_NAMES

MAX_CALIBRATION_TILE_COUNT = 32
CALIBRATION_PIXEL_COUNT = MAX_CALIBRATION_TILE_COUNT * 640**2
MAX_CALIBRATION_TILE_PX = 1024  # With larger tiles, calibration would cover too few murals.

DetectionSampler = DamageSampler | MotifSampler


def _prepare_data(recipe: DetectionRecipe) -> tuple[DetectionRecipe, DetectionSampler]:
    """Return a data set `recipe` adjusted to the labels that its data has, and its sampler."""
    if recipe.is_motif_recipe:
        motif_sampler = create_motif_sampler(recipe)
        settings = recipe.settings.model_copy(update={"outlines": False})
        changes = {"classes": motif_sampler.classes, "settings": settings}
        return recipe.model_copy(update=changes), motif_sampler
    sampler = DamageSampler(recipe)
    # Outlines trained on boxes alone would be unreliable, yet would be measured as if exact.
    has_outlines = recipe.settings.outlines and sampler.has_outlines
    settings = recipe.settings.model_copy(update={"outlines": has_outlines})
    return recipe.model_copy(update={"settings": settings}), sampler


def _get_output_path(recipe: DetectionRecipe, output_directory: Path, suffix: str) -> Path:
    stem = "dkr-yolo" if recipe.is_motif_recipe else "yolo-mural"
    return output_directory / f"{stem}{suffix}"


def _export_model(
    recipe: DetectionRecipe,
    sampler: DetectionSampler | None,
    weights_path: Path,
    output_directory: Path,
) -> Path:
    # The export starts from the saved float16 weights, so that both files hold the same model.
    network, tile_px = load_detector(weights_path), recipe.settings.tile_px
    if supports_dynamic_input(network):
        tile_px = min(tile_px, MAX_CALIBRATION_TILE_PX)
    tile_count = min(max(CALIBRATION_PIXEL_COUNT // tile_px**2, 1), MAX_CALIBRATION_TILE_COUNT)
    rng = np.random.default_rng(recipe.seed)
    stage = recipe.stages[-1].model_copy(update={"crop_px": tile_px})
    tiles: Iterable[np.ndarray] = (
        (sampler.sample_crop(rng, stage).rgb for _ in range(tile_count))
        if sampler
        else sample_calibration_tiles(rng, recipe.sources.murals, tile_px, tile_count)
    )
    if recipe.exported_classes and isinstance(network, DkrYolo):
        network.select_classes(recipe.exported_classes)
    model_path = _get_output_path(recipe, output_directory, ".onnx")
    export_detector(network, model_path, recipe.settings, {"recipe": recipe.text}, tiles)
    return model_path


def _load_for_task(recipe: DetectionRecipe, path: Path, option: str) -> Detector:
    network = load_detector(path)
    if type(network.variant) is not type(recipe.variant):
        raise MuralError(
            "weights_task_mismatch",
            localize(
                "The recipe is for a {task} model, but {option} {path} is not.",
                task="motif" if recipe.is_motif_recipe else "damage",
                option=option,
                path=path,
            ),
        )
    return network


def _train_on_murals(
    recipe: DetectionRecipe,
    output_directory: Path,
    initial_network: Detector | None,
    teacher: Detector | None,
) -> tuple[Detector, list[list[float]]]:
    torch.manual_seed(recipe.seed)
    if initial_network:
        network = convert_detector(initial_network, recipe.variant, recipe.classes)
    else:
        network = build_detector(recipe.variant, recipe.classes, pretrained=True)
    assert isinstance(network, YoloMural) and isinstance(teacher, YoloMural | None)
    return MuralTraining(recipe, output_directory, teacher).train_network(network)


def _write_loss_history(loss_history: list[list[float]], output_directory: Path) -> None:
    header = ",".join(LOSS_NAMES)
    np.savetxt(
        output_directory / "losses.csv", loss_history, "%.5g", ",", header=header, comments=""
    )
    losses = dict(zip(LOSS_NAMES, np.transpose(loss_history), strict=True))
    plot_losses(losses, output_directory / "losses.png")


def train_and_export(
    recipe: DetectionRecipe,
    output_directory: Path,
    initial_weights: Path | None = None,
    teacher_weights: Path | None = None,
) -> Path:
    """Train a detector in `output_directory`.

    Args:
        recipe: The data, network and schedule.
        output_directory: Receives the checkpoint, weights, loss curves and model.
        initial_weights: A weights file to fine-tune. Its network replaces the recipe's, except
            that a mural recipe keeps its own network and takes the tensors that fit.
        teacher_weights: For a mural recipe, the network that labels every pixel.

    Returns:
        The path of the ONNX file or, if the recipe holds murals out, of their scores.

    Raises:
        MuralError: The data is invalid, or a weights file does not suit the recipe.
    """
    if teacher_weights and not recipe.is_mural_recipe:
        raise MuralError("teacher_without_murals", localize("--teacher requires murals in [mix]."))
    network = _load_for_task(recipe, initial_weights, "--start") if initial_weights else None
    teacher = _load_for_task(recipe, teacher_weights, "--teacher") if teacher_weights else None
    output_directory.mkdir(parents=True, exist_ok=True)
    sampler = None
    if recipe.is_mural_recipe:
        network, history = _train_on_murals(recipe, output_directory, network, teacher)
    else:
        recipe, sampler = _prepare_data(recipe)
        network = convert_detector(network, network.variant, recipe.classes) if network else None
        checkpoint_path = output_directory / "checkpoint.pt"
        network, history = train_detector(recipe, sampler.sample_batch, checkpoint_path, network)
    weights_path = _get_output_path(recipe, output_directory, ".pt")
    save_detector(network, weights_path)
    _write_loss_history(history, output_directory)
    if recipe.sources.held_out:
        return output_directory / VALIDATION_NAME
    return _export_model(recipe, sampler, weights_path, output_directory)


def export_weights(recipe: DetectionRecipe, output_directory: Path, weights_path: Path) -> Path:
    """Export `weights_path` with the settings of `recipe`, calibrated on its images."""
    output_directory.mkdir(parents=True, exist_ok=True)
    recipe, sampler = (recipe, None) if recipe.is_mural_recipe else _prepare_data(recipe)
    return _export_model(recipe, sampler, weights_path, output_directory)
