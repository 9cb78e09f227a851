import pytest
import shapely
from PIL import Image

from mural_training.datasets.inpainting_murals import remove_duplicates
from mural_training.datasets.motif_scenes import read_scenes
from mural_training.recipes.detection import load_detection_recipe
from support.commands import REPOSITORY_ROOT, SHARED_DATA_DIRECTORY
from support.training import RECIPE_DIRECTORY, create_noise_image, requires_shared_data


@pytest.fixture
def motif_dataset():
    labels_path = REPOSITORY_ROOT / "training/labels/motifs.json"
    return read_scenes(labels_path, SHARED_DATA_DIRECTORY, ("face", "halo", "figure"))


def test_duplicates_of_a_held_out_mural_are_removed(tmp_path):
    held_out = create_noise_image(0)
    images = {
        "held out": held_out,
        "mirrored crop": held_out.crop((20, 10, 190, 160)).transpose(
            Image.Transpose.FLIP_LEFT_RIGHT
        ),
        "enlarged": held_out.resize((300, 300)),
        "unrelated": create_noise_image(1),
        "blank": Image.new("RGB", (80, 80)),
    }
    for name, image in images.items():
        image.save(tmp_path / f"{name}.jpg")
    held_out_path, *paths = (tmp_path / f"{name}.jpg" for name in images)
    assert [path.stem for path in remove_duplicates(paths, [held_out_path])] == [
        "unrelated",
        "blank",
    ]


@requires_shared_data
def test_motif_split_never_divides_a_scene(motif_dataset):
    assert not {x.source for x in motif_dataset.training} & {
        x.source for x in motif_dataset.held_out
    }


@requires_shared_data
def test_motif_labels_avoid_the_damage_evaluation_walls(motif_dataset):
    recipe = load_detection_recipe(RECIPE_DIRECTORY / "damage.toml", SHARED_DATA_DIRECTORY)
    paths = {image.path for image in motif_dataset.training + motif_dataset.held_out}
    assert paths <= set(recipe.sources.murals)


@requires_shared_data
def test_motif_boxes_lie_inside_their_images(motif_dataset):
    for image in motif_dataset.training + motif_dataset.held_out:
        with Image.open(image.path) as file:
            assert all(shapely.box(0, 0, *file.size).covers(x.shape_px) for x in image.labels)
