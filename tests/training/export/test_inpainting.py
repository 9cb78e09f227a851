import tomllib

import numpy as np
import pytest
import torch

from mural_core.demo.synthetic_mural import PALETTES, generate_mural
from mural_core.workflows.restoration.model import BUNDLED_MODEL_PATH, InpaintingModel
from mural_training.export.inpainting import METADATA_BY_GENERATOR, export_generator
from mural_training.export.weights import load_generator, save_generator
from mural_training.recipes.inpainting import load_inpainting_recipe
from mural_training.transforms.random_masks import generate_stroke_mask
from support.training import (
    RECIPE_DIRECTORY,
    SMALL_GENERATORS,
    WEIGHTS_DIRECTORY,
    create_perturbed_generator,
)

BUNDLED_WEIGHTS_PATH = WEIGHTS_DIRECTORY / "aot-gan.pt"


def create_inputs(rgb, hole_mask):
    image = torch.tensor(rgb).permute(2, 0, 1)[None] / 127.5 - 1
    return image, torch.tensor(hole_mask)[None, None] * 1.0


def inpaint_with_pytorch(weights_path, rgb, hole_mask):
    _, generator = load_generator(weights_path)
    output = generator(*create_inputs(rgb, hole_mask))[0].permute(1, 2, 0).detach().numpy()
    return np.where(hole_mask[..., None], (output.clip(-1, 1) + 1) * 127.5, rgb)


@pytest.mark.parametrize("config", SMALL_GENERATORS)
def test_export_matches_pytorch(tmp_path, monkeypatch, config):
    monkeypatch.setitem(METADATA_BY_GENERATOR["paper"], "tile_px", 96)
    weights_path, model_path = tmp_path / "weights.pt", tmp_path / "model.onnx"
    save_generator(config, create_perturbed_generator(config), weights_path)
    export_generator(weights_path, model_path, {})
    rgb = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    hole_mask = np.zeros((96, 96), bool)
    hole_mask[30:50, 40:70] = True
    actual = InpaintingModel(model_path).inpaint(rgb, ~hole_mask, hole_mask)
    assert np.abs(actual - inpaint_with_pytorch(weights_path, rgb, hole_mask)).max() < 0.1


def test_int8_export_is_within_two_levels_of_float(tmp_path):
    rng = np.random.default_rng(0)
    rgb = np.ascontiguousarray(generate_mural(rng, PALETTES["Mogao"])[:384, :768])
    hole_mask = np.hstack([generate_stroke_mask(rng, 384), generate_stroke_mask(rng, 384)]) > 0
    left_half = tuple(tensor[..., :384] for tensor in create_inputs(rgb, hole_mask))
    results = []
    for name, calibration_samples in (("float", []), ("int8", [left_half])):
        export_generator(BUNDLED_WEIGHTS_PATH, tmp_path / name, {}, calibration_samples)
        results.append(InpaintingModel(tmp_path / name).inpaint(rgb, ~hole_mask, hole_mask))
    assert (tmp_path / "int8").stat().st_size < 0.7 * (tmp_path / "float").stat().st_size
    assert 0 < np.abs(results[0] - results[1])[:, 384:][hole_mask[:, 384:]].mean() < 2


def test_bundled_model_matches_the_committed_weights():
    rng = np.random.default_rng(0)
    rgb = np.ascontiguousarray(generate_mural(rng, PALETTES["Mogao"])[:384, :384])
    hole_mask = generate_stroke_mask(rng, 384) > 0
    expected = inpaint_with_pytorch(BUNDLED_WEIGHTS_PATH, rgb, hole_mask)
    errors = InpaintingModel().inpaint(rgb, ~hole_mask, hole_mask) - expected
    assert np.abs(errors[hole_mask]).mean() < 2  # Quantization gives 1, and another run gives 4.


def test_bundled_model_matches_the_committed_recipes():
    recipe = load_inpainting_recipe(RECIPE_DIRECTORY / "restoration/shipped.toml")
    assert tomllib.loads(InpaintingModel().metadata["recipe"]) == tomllib.loads(recipe.text)
    laptop_recipe = load_inpainting_recipe(RECIPE_DIRECTORY / "restoration/laptop.toml")
    assert load_generator(BUNDLED_WEIGHTS_PATH)[0] == laptop_recipe.generator


def test_bundled_model_is_under_four_megabytes():
    assert BUNDLED_MODEL_PATH.stat().st_size < 4e6
