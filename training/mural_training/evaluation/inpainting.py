"""Evaluation of a restoration model against two classical methods, on synthetic holes."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from PIL import Image
from skimage.restoration import inpaint_biharmonic
from tqdm import tqdm

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.workflows.restoration.model import InpaintingModel
from mural_core.workflows.restoration.pipeline import restore_image
from mural_training.datasets.inpainting_murals import Mural, read_mural, read_murals
from mural_training.datasets.sources import is_source_image
from mural_training.evaluation.comparison_images import (
    InpaintingMethod,
    render_restoration_panels,
    write_image_grid,
)
from mural_training.evaluation.image_metrics import (
    REGION_NAMES,
    RegionMetrics,
    compute_region_masks,
    compute_region_metrics,
    summarize_metrics,
)
from mural_training.transforms.random_masks import (
    MaskLibrary,
    generate_stroke_mask,
    read_mask_library,
)

HELD_OUT_MURALS_KEY, HELD_OUT_HOLES_KEY = "scored_murals", "scored_holes"  # in ONNX metadata
CROP_PX, MIN_CROP_PX = 512, 64
MAX_HOLE_FRACTION = 0.6
MAX_EXAMPLE_COUNT = 6


def inpaint_with_engine(
    model: InpaintingModel, rgb: np.ndarray, hole_mask: np.ndarray
) -> np.ndarray:
    """Inpaint as `mural restore` does, including texture synthesis, to measure what users get."""
    with TemporaryDirectory() as directory:
        image_path, mask_path = Path(directory) / "image.tif", Path(directory) / "mask.tif"
        Image.fromarray(rgb).save(image_path)
        Image.fromarray(hole_mask * np.uint8(255)).save(mask_path)
        return read_mural(restore_image(image_path, mask_path, model).paths.restored).rgb


def inpaint_with_telea(rgb: np.ndarray, hole_mask: np.ndarray) -> np.ndarray:
    return cv2.inpaint(rgb, hole_mask.view(np.uint8), 3, cv2.INPAINT_TELEA)


def inpaint_with_biharmonic(rgb: np.ndarray, hole_mask: np.ndarray) -> np.ndarray:
    return np.rint(255 * inpaint_biharmonic(rgb, hole_mask, channel_axis=2)).astype(np.uint8)


def generate_test_cases(
    murals: list[Mural], mask_library: MaskLibrary, crop_count: int
) -> Iterator[tuple[str, Mural, np.ndarray]]:
    """Yield (mask kind, crop, hole mask), deterministically.

    Each mural gives up to `crop_count` crops with masks from `mask_library`, and one with strokes.
    """
    mask_kinds = ["damage"] * (crop_count if mask_library else 0) + ["strokes"]
    for mural_index, mural in enumerate(murals):
        if (size_px := min(CROP_PX, *mural.damage_mask.shape)) < MIN_CROP_PX:
            continue
        for crop_index, kind in enumerate(mask_kinds):
            rng = np.random.default_rng([mural_index, crop_index])
            top, left = (rng.integers(length - size_px + 1) for length in mural.damage_mask.shape)
            window = np.s_[top : top + size_px, left : left + size_px]
            generate_mask = mask_library.sample_mask if kind == "damage" else generate_stroke_mask
            hole_mask = generate_mask(rng, size_px) > 0
            if 0 < hole_mask.mean() < MAX_HOLE_FRACTION:
                crop = Mural(mural.name, mural.rgb[window].copy(), mural.damage_mask[window])
                yield kind, crop, hole_mask


def _find_images(directory: Path) -> list[Path]:
    if not (paths := sorted(filter(is_source_image, directory.rglob("*")))):
        raise MuralError(
            "no_images", localize("Directory {directory} contains no image.", directory=directory)
        )
    return paths


def _find_held_out_paths(model: InpaintingModel, data_root: Path) -> tuple[list[Path], list[Path]]:
    mural_paths = [data_root / name for name in model.metadata.get(HELD_OUT_MURALS_KEY, [])]
    mask_paths = [data_root / name for name in model.metadata.get(HELD_OUT_HOLES_KEY, [])]
    if not (mural_paths and all(map(Path.exists, mural_paths + mask_paths))):
        raise MuralError(
            "held_out_images_not_found",
            localize(
                "{root} lacks the held-out images of {model}. Set --data to the directory that it "
                "was trained on, or add --every-picture for murals that it was not trained on.",
                root=data_root,
                model=model.name,
            ),
        )
    return mural_paths, mask_paths


def evaluate_inpainting(
    model_path: Path,
    data_root: Path,
    output_directory: Path,
    *,
    mask_directory: Path | None = None,
    use_all_images: bool = False,
    crop_count: int = 3,
) -> list[dict[str, Any]]:
    """Evaluate a restoration model on the murals that its training held out.

    Args:
        model_path: The ONNX file.
        data_root: The directory of murals.
        output_directory: Receives `scores.json`, `methods.png` and `restorations.png`.
        mask_directory: Damage masks to use instead of the held-out ones.
        use_all_images: Whether to use every image in `data_root` instead of the held-out ones.
        crop_count: The number of crops per mural that get a damage-shaped mask.

    Returns:
        The rows of `scores.json`: one per mask kind, region and method.

    Raises:
        MuralError: `data_root` lacks the held-out images, or has no usable image.
    """
    model = InpaintingModel(model_path)
    mural_paths, mask_paths = (
        (_find_images(data_root), []) if use_all_images else _find_held_out_paths(model, data_root)
    )
    output_directory.mkdir(parents=True, exist_ok=True)
    murals = read_murals(mural_paths, output_directory)
    library = read_mask_library(
        _find_images(mask_directory) if mask_directory else mask_paths, murals
    )
    methods: dict[str, InpaintingMethod] = {
        "AOT-GAN": partial(inpaint_with_engine, model),
        "biharmonic": inpaint_with_biharmonic,
        "Telea": inpaint_with_telea,
    }
    metrics: dict[tuple[str, str, str], list[RegionMetrics]] = defaultdict(list)
    examples: dict[str, dict[str, np.ndarray]] = {}
    test_cases = list(generate_test_cases(murals, library, crop_count))
    for kind, crop, hole_mask in tqdm(test_cases, "Evaluating"):
        masked_rgb = crop.rgb * ~hole_mask[..., None]
        region_masks = compute_region_masks(hole_mask, crop.damage_mask > 0)
        results = {name: inpaint(masked_rgb, hole_mask) for name, inpaint in methods.items()}
        for name, result in results.items():
            for region, values in compute_region_metrics(crop.rgb, result, region_masks).items():
                metrics[kind, region, name].append(values)
        if len(examples) < MAX_EXAMPLE_COUNT:
            examples.setdefault(crop.name, {"original": crop.rgb, "holes": masked_rgb} | results)
    if not metrics:
        raise MuralError(
            "no_usable_images",
            localize(
                "No image in {root} has {size_px} x {size_px} pixels of intact paint.",
                root=data_root,
                size_px=MIN_CROP_PX,
            ),
        )
    rows = [
        dict(zip(("masks", "region", "method"), key, strict=True)) | summarize_metrics(metrics[key])
        for key in sorted(metrics, key=lambda key: (key[0], REGION_NAMES.index(key[1])))
    ]
    (output_directory / "scores.json").write_text(json.dumps(rows, indent=1))
    write_image_grid(list(examples.values()), output_directory / "methods.png")
    most_damaged = sorted(murals, key=lambda mural: -mural.damage_mask.mean())[:MAX_EXAMPLE_COUNT]
    panels = [render_restoration_panels(x, methods["AOT-GAN"], CROP_PX) for x in most_damaged]
    write_image_grid(panels, output_directory / "restorations.png")
    return rows
