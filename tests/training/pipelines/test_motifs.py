"""The DKR-YOLO paper's recipe, end to end on a small synthetic data set."""

import json

import pytest
import torch
from PIL import Image

from mural_core.inference.model import DetectionModel
from mural_training.evaluation.detection import evaluate_detector
from mural_training.pipelines.detection import train_and_export
from mural_training.recipes.detection import load_detection_recipe
from support.training import RECIPE_DIRECTORY, create_face_image


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    root = tmp_path_factory.mktemp("dunhuang")
    (root / "classes.txt").write_text("algae wells\n马\nsome beast\n", encoding="utf-8")
    for number in range(5):
        Image.fromarray(create_face_image().read_pixels()).save(root / f"{number}.png")
        (root / f"{number}.txt").write_text("".join(f"{i} .65 .43 .2 .2\n" for i in range(3)))
    recipe = load_detection_recipe(RECIPE_DIRECTORY / "motifs/paper.toml", root)
    stage = recipe.stages[0].model_copy(update={"crop_px": 64, "batch_size": 2, "step_count": 3})
    settings = recipe.settings.model_copy(update={"tile_px": 128, "overlap_px": 32})
    return recipe.model_copy(update={"stages": [stage], "settings": settings})


@pytest.fixture(scope="module")
def trained_model_path(recipe, tmp_path_factory):
    return train_and_export(recipe, tmp_path_factory.mktemp("run"))


def test_classes_come_from_the_dataset(trained_model_path):
    assert DetectionModel(trained_model_path).metadata.classes == ("caisson", "horse", "some_beast")


def test_ema_network_is_annealed(trained_model_path):
    ema_state = torch.load(trained_model_path.with_name("checkpoint.pt"))["average"]
    assert ema_state["model.1.warehouse.temperature"] == 0


def test_motif_model_can_be_evaluated(recipe, trained_model_path, tmp_path):
    options = {"class_mapping": recipe.class_mapping, "reduction": 4, "corruption": "blur"}
    evaluate_detector(trained_model_path, recipe.sources.root, tmp_path, **options)
    assert json.loads((tmp_path / "scores.json").read_text())["classes"]["horse"]["labels"] == 1
    assert (tmp_path / "misdetections.png").exists()
