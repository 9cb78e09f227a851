"""The restoration model pipeline: data split, training and export."""

import json
from pathlib import Path

import numpy as np

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.paths import write_atomically
from mural_training.datasets.inpainting_murals import (
    read_mural,
    read_murals,
    remove_duplicates,
    select_held_out,
)
from mural_training.evaluation.inpainting import HELD_OUT_HOLES_KEY, HELD_OUT_MURALS_KEY
from mural_training.evaluation.plots import plot_losses
from mural_training.export.inpainting import export_generator
from mural_training.export.weights import load_generator, save_generator
from mural_training.recipes.inpainting import InpaintingData, InpaintingRecipe
from mural_training.samplers.inpainting import InpaintingSampler
from mural_training.trainers.inpainting import LOSS_NAMES, train_generator
from mural_training.transforms.random_masks import read_mask_library

OUTPUT_STEM = "aot-gan"


def _create_split(data: InpaintingData, root: Path) -> dict[str, list[str]]:
    murals, holes = data.find_images(root, data.murals), data.find_images(root, data.holes)
    held_out_murals = select_held_out(murals, root, data.held_out_fraction)
    held_out_holes = select_held_out(holes, root, data.held_out_fraction)
    training_murals = [path for path in murals if path not in held_out_murals]
    split = {
        "murals": remove_duplicates(training_murals, held_out_murals),
        "sound": data.find_images(root, data.intact),
        "holes": [path for path in holes if path not in held_out_holes],
        HELD_OUT_MURALS_KEY: held_out_murals,
        HELD_OUT_HOLES_KEY: held_out_holes,
    }
    if not split["murals"]:
        raise MuralError(
            "no_training_images",
            localize(
                "No mural in {root} is left for training. Add images, or lower held_out.", root=root
            ),
        )
    return {key: [x.relative_to(root).as_posix() for x in paths] for key, paths in split.items()}


def _get_split(data: InpaintingData, root: Path, split_path: Path) -> dict[str, list[str]]:
    """Return the relative paths in each subset. A resumed run keeps its original split."""
    if not split_path.exists():
        split = _create_split(data, root)
        with write_atomically(split_path) as temporary_path:
            temporary_path.write_text(json.dumps(split, indent=1))
    return json.loads(split_path.read_text())


def train_and_export(
    recipe: InpaintingRecipe,
    data_root: Path,
    output_directory: Path,
    initial_weights: Path | None = None,
) -> Path:
    """Train a generator in `output_directory`, and return the path of its ONNX file.

    Args:
        recipe: The data, networks, losses and schedule.
        data_root: The directory in which the recipe's patterns are expanded.
        output_directory: Receives the split, checkpoint, weights, loss curves and model.
        initial_weights: A weights file to fine-tune.

    Raises:
        MuralError: There are no training images, or `initial_weights` has another architecture.
    """
    config, generator = load_generator(initial_weights) if initial_weights else (None, None)
    if config and config != recipe.generator:
        raise MuralError(
            "generator_mismatch",
            localize(
                "--start {path} has the generator {actual}, but the recipe has {expected}.",
                path=initial_weights,
                actual=str(config.to_table()),
                expected=str(recipe.generator.to_table()),
            ),
        )
    output_directory.mkdir(parents=True, exist_ok=True)
    split = _get_split(recipe.data, data_root, output_directory / "split.json")
    murals = read_murals([data_root / name for name in split["murals"]], output_directory)
    mask_library = read_mask_library([data_root / name for name in split["holes"]], murals)
    intact_murals = [read_mural(data_root / name) for name in split["sound"]]
    sampler = InpaintingSampler(recipe, murals, intact_murals, mask_library)
    generator, loss_history = train_generator(
        recipe, sampler.sample_batch, output_directory / "checkpoint.pt", generator
    )
    weights_path = output_directory / f"{OUTPUT_STEM}.pt"
    save_generator(recipe.generator, generator, weights_path)
    curves = zip(LOSS_NAMES, np.reshape(loss_history, (-1, len(LOSS_NAMES))).T, strict=True)
    if used_losses := {name: curve for name, curve in curves if np.isfinite(curve).any()}:
        plot_losses(used_losses, output_directory / "losses.png")
    held_out = {key: split[key] for key in (HELD_OUT_MURALS_KEY, HELD_OUT_HOLES_KEY)}
    model_path, provenance = weights_path.with_suffix(".onnx"), {"recipe": recipe.text} | held_out
    export_generator(weights_path, model_path, provenance, sampler.iterate_calibration_samples())
    return model_path
