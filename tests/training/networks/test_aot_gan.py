"""AOT-GAN's networks, against the values in its paper."""

import pytest
import torch

from mural_training.networks.aot_gan.discriminator import Discriminator
from mural_training.networks.aot_gan.generator import (
    PaperGenerator,
    composite_images,
    compute_standardized_gate,
)
from mural_training.recipes.inpainting import load_inpainting_recipe
from support.training import (
    RECIPE_DIRECTORY,
    SMALL_GENERATORS,
    count_parameters,
    create_inpainting_batch,
    create_perturbed_generator,
)


def test_parameter_counts_match_the_paper():
    recipe = load_inpainting_recipe(RECIPE_DIRECTORY / "restoration/paper.toml")
    with torch.device("meta"):
        assert count_parameters(recipe.generator.build_generator()) == 15_200_835
        assert count_parameters(Discriminator()) == 2_763_777
        assert round(count_parameters(PaperGenerator(128, 4)) / 1e6, 2) == 2.03


def test_discriminator_has_the_papers_patch_grid():
    with torch.device("meta"):
        assert Discriminator().layers(torch.empty(1, 3, 512, 512)).shape == (1, 1, 62, 62)


def test_gate_matches_reference_values():
    gate = compute_standardized_gate(torch.tensor([1.0, 2, 3, 6]).view(1, 1, 2, 2))
    assert gate.flatten().tolist() == pytest.approx([6.4e-7, 6.58e-5, 0.00669, 0.99986], rel=0.005)


@pytest.mark.parametrize("config", SMALL_GENERATORS)
def test_output_is_independent_of_masked_pixels(config):
    generator, (image, hole_mask) = create_perturbed_generator(config), create_inpainting_batch()
    altered_image = composite_images(image, -image, hole_mask)
    assert torch.equal(generator(altered_image, hole_mask), generator(image, hole_mask))


@pytest.mark.parametrize("config", SMALL_GENERATORS)
def test_composite_preserves_unmasked_pixels(config):
    generator, (image, hole_mask) = create_perturbed_generator(config), create_inpainting_batch()
    composite = composite_images(image, generator(image, hole_mask), hole_mask)
    is_unmasked = (hole_mask == 0).expand_as(image)
    assert torch.equal(composite[is_unmasked], image[is_unmasked])
