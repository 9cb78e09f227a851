import tomllib
from itertools import product

import pytest

from mural_training.datasets.loader import read_dataset
from mural_training.networks.token_encoder import WINDOW_PX
from mural_training.recipes.detection import (
    DetectionStage,
    ModelSettings,
    MotifAugmentation,
    load_detection_recipe,
)
from mural_training.recipes.inpainting import load_inpainting_recipe
from support.assertions import raises_mural_error
from support.commands import SHARED_DATA_DIRECTORY
from support.mural_data import MURAL_RECIPE
from support.training import (
    RECIPE_DIRECTORY,
    SMALL_INPAINTING_RECIPE,
    requires_shared_data,
    run_mural_train,
)

DETECTION_RECIPE = """
seed = 1
data = { sets = ["."] }
network = { name = "laptop" }
model = { tile_px = 128 }
all_stages = { zoom = [1, 2], box_weight = 0.5 }
stages = [{ crop_px = 64, batch = 2, steps = 3, rate = [0.1, 0], box_weight = 1 }]
"""


def write_recipe(directory, text):
    path = directory / "recipe.toml"
    path.write_text(text, encoding="utf-8")
    return path


def load_variants(pattern, data_root):
    variants = (load_detection_recipe(x, data_root).variant for x in RECIPE_DIRECTORY.glob(pattern))
    return [variant for variant in variants if not variant.laptop]


@pytest.mark.parametrize(
    ("model_class", "expected_keys"),
    [
        (
            DetectionStage,
            "crop_px batch steps rate zoom doubtful damage_weight box_weight backbone_rate "
            "transplants colour_change hue_turn shift_weight label_weight anchor_fraction "
            "patch_px crop_reuse",
        ),
        (
            ModelSettings,
            "name tile_px margin_px overlap_px threshold confidence min_area_px "
            "gaps_px lean outlines int8",
        ),
        (MotifAugmentation, "on_motif collage filtered aged tilt_degrees stretch"),
    ],
)
def test_public_keys_are_stable(model_class, expected_keys):
    keys = [field.alias or name for name, field in model_class.model_fields.items()]
    assert keys == expected_keys.split()


def test_stage_keys_override_all_stages(tmp_path):
    (stage,) = load_detection_recipe(write_recipe(tmp_path, DETECTION_RECIPE), tmp_path).stages
    assert (stage.zoom_range, stage.box_weight) == ((1, 2), 1)


@pytest.mark.parametrize(
    ("old", "new", "expected_problem"),
    [
        ("seed = 1", "", "seed: this key is required"),
        ("seed = 1", "seed = ", "line 2"),
        ("seed = 1", 'base = "absent.toml"', "absent.toml does not exist"),
        ("batch", "batch_size", "stages[0].batch_size: unknown key"),
        (
            "crop_px = 64",
            "crop_px = 50",
            "stages[0].crop_px = 50: input should be a multiple of 32",
        ),
        ("zoom", "doubtful", "stages[0].doubtful = [1, 2]: the range must contain 0.5"),
        ("sets", "set", "data.set: unknown key"),
        ('"laptop"', '"desktop"', "network: name 'desktop' is not one of paper, "),
        ('"laptop"', '"laptop", snake = true', "network.snake: unknown key"),
        ('"laptop"', '"laptop", rep_gfpn = false', "network: the laptop network requires rep_gfpn"),
        ('"laptop"', '"paper", encoder = "dinov2-small"', "encoder requires laptop = true"),
        ("tile_px = 128", "tile_px = 128, overlap_px = 100", "model: tiles of 128 pixels"),
        ("tile_px = 128", "tile_px = 128, most_views = 8", "model.most_views: unknown key"),
        ("batch", "patch_px = 96, batch", "patch_px = 96 exceeds crop_px = 64"),
        ("batch", "transplants = 0.5, batch", "[mix] must have murals to use transplants"),
        ("sets =", 'murals = ["."], sets =', "[mix] has murals and sets"),
        ("sets =", "murals =", "murals require cracks, holes, textures in [data]"),
        ("seed = 1", "seed = 1\nmix = { cracks = 1 }", "[mix] has cracks, which [data] lacks"),
    ],
)
def test_invalid_detection_recipe_names_the_key(tmp_path, old, new, expected_problem):
    path = write_recipe(tmp_path, DETECTION_RECIPE.replace(old, new))
    with raises_mural_error("invalid_recipe") as caught:
        load_detection_recipe(path, tmp_path)
    assert expected_problem in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "expected_problem"),
    [
        ("l1 =", "l3 =", "stages[0].losses.l3: input should be 'l1', 'rms'"),
        (
            '"laptop"',
            '"desktop"',
            "generator.name = 'desktop': input should be 'paper' or 'laptop'",
        ),
        ("seed", "sead", "sead: unknown key"),
        ("**/*", "*.gif", "No image"),
    ],
)
def test_command_reports_an_invalid_inpainting_recipe(tmp_path, old, new, expected_problem):
    path = write_recipe(tmp_path, SMALL_INPAINTING_RECIPE.replace(old, new))
    options = "--data", tmp_path, "--out", tmp_path / "run"
    result = run_mural_train("restoration", "train", path, *options, expected_exit_code=1)
    assert expected_problem in result.stderr


def test_command_reports_an_unmatched_pattern(tmp_path):
    path = write_recipe(tmp_path, DETECTION_RECIPE.replace('"."', '"murals/*.png"'))
    options = "--data", tmp_path, "--out", tmp_path
    result = run_mural_train("train", path, *options, expected_exit_code=1)
    assert "matches murals/*.png" in result.stderr


def test_own_data_recipe_trains_on_the_data_directory_only(tmp_path):
    recipe = load_detection_recipe(RECIPE_DIRECTORY / "own-data.toml", tmp_path)
    assert (recipe.source_weights, recipe.sources.datasets) == ({"sets": 1}, [tmp_path])
    assert {stage.crop_px for stage in recipe.stages} == {WINDOW_PX}


@requires_shared_data
@pytest.mark.parametrize("path", sorted(RECIPE_DIRECTORY.glob("*.toml")), ids=lambda x: x.name)
def test_bundled_damage_recipes_load(path):
    assert not load_detection_recipe(path, SHARED_DATA_DIRECTORY).is_motif_recipe


@requires_shared_data
def test_bundled_folds_partition_the_murals():
    path = RECIPE_DIRECTORY / "damage.toml"
    murals, held_out = load_detection_recipe(path, SHARED_DATA_DIRECTORY).sources.murals, []
    for fold in tomllib.loads(path.read_text(encoding="utf-8"))["data"]["folds"]:
        held_out += load_detection_recipe(path, SHARED_DATA_DIRECTORY, fold).sources.held_out
    assert sorted(held_out) == sorted(murals)


def test_folds_partition_the_murals(mural_root):
    path = mural_root / "recipe.toml"
    murals = load_detection_recipe(path, mural_root).sources.murals
    held_out = {}
    for fold in ("north", "other"):
        sources = load_detection_recipe(path, mural_root, fold).sources
        assert sorted(sources.murals + sources.held_out) == murals
        held_out[fold] = [mural.stem for mural in sources.held_out]
    assert held_out == {"north": ["north"], "other": ["east", "south"]}


def test_held_out_mural_is_removed_from_every_other_source(mural_root, tmp_path):
    text = MURAL_RECIPE.replace('["intact.png"]', '["intact.png", "murals/*.png"]')
    sources = load_detection_recipe(write_recipe(tmp_path, text), mural_root, "north").sources
    assert mural_root / "murals/south.png" in sources.textures
    training_paths = sources.murals + sources.unlabelled + sources.intact + sources.textures
    assert mural_root / "murals/north.png" not in training_paths


@pytest.mark.parametrize(
    ("fold", "expected_problem"),
    [("west", "folds has no 'west', only: north, other, empty"), ("empty", "matches no mural")],
)
def test_invalid_fold_is_rejected(mural_root, fold, expected_problem):
    with raises_mural_error("invalid_recipe") as caught:
        load_detection_recipe(mural_root / "recipe.toml", mural_root, fold)
    assert expected_problem in str(caught.value)


def test_damage_ablation_covers_all_module_combinations(tmp_path):
    (tmp_path / "cracks/walls").mkdir(parents=True)
    variants = load_variants("ablation/*", tmp_path)
    assert len({(bool(x.star_strides), x.rep_gfpn, x.inner_ratio > 0) for x in variants}) == 8


def test_motif_ablation_covers_all_module_combinations(tmp_path):
    variants = load_variants("motifs/icons/*.toml", tmp_path)
    switches = sorted((variant.snake, variant.warehouse, variant.re_fpn) for variant in variants)
    assert switches == list(product((False, True), repeat=3))


def test_paper_inpainting_recipe_has_the_papers_loss_weights():
    (stage,) = load_inpainting_recipe(RECIPE_DIRECTORY / "restoration/paper.toml").stages
    assert stage.loss_weights == {"l1": 1, "perceptual": 0.1, "style": 250, "adversarial": 0.01}


@requires_shared_data
def test_bundled_damage_recipe_reads_no_evaluation_image():
    sources = load_detection_recipe(RECIPE_DIRECTORY / "damage.toml", SHARED_DATA_DIRECTORY).sources
    paths = [path for value in vars(sources).values() if isinstance(value, list) for path in value]
    paths += [x.path for x in read_dataset(sources.cracks[0], ("crack",), {"0": "crack"}).training]
    assert len(paths) > 2000
    assert not [path for path in paths if "dev" in (*path.parts[-3:], path.stem)]
