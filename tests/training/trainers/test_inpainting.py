from typing import get_args

import pytest

from mural_training.networks.aot_gan.generator import composite_images
from mural_training.recipes.inpainting import (
    DiscriminatorConfig,
    FeatureLossConfig,
    GeneratorLoss,
    InpaintingStage,
    load_inpainting_recipe,
)
from mural_training.trainers.inpainting import InpaintingObjective
from support.training import (
    RECIPE_DIRECTORY,
    SMALL_GENERATORS,
    create_inpainting_batch,
    create_perturbed_generator,
)

ALL_LOSSES_STAGE = InpaintingStage(
    crop_px=64,
    batch_size=2,
    step_count=1,
    learning_rates=(0.001, 0.001),
    loss_weights=dict.fromkeys(get_args(GeneratorLoss), 1.0),
)


@pytest.fixture(params=SMALL_GENERATORS)
def objective(request):
    features = FeatureLossConfig(
        network="resnet10t", perceptual_layers=["layer1"], style_layers=["act1"], pretrained=False
    )
    recipe = load_inpainting_recipe(RECIPE_DIRECTORY / "restoration/paper.toml").model_copy(
        update={"discriminator": DiscriminatorConfig(channels=4), "features": features}
    )
    objective = InpaintingObjective(recipe, create_perturbed_generator(request.param))
    objective.discriminator.eval()  # In training mode, each pass updates the spectral norms.
    return objective


def test_losses_are_independent_of_damaged_pixels(objective):
    image, hole_mask = (tensor.to(objective.device) for tensor in create_inpainting_batch())
    damage_mask = hole_mask.roll((8, 8), (2, 3))

    def compute_losses(inverted_mask):
        altered_image = composite_images(image, -image, inverted_mask)
        return objective.compute_losses(ALL_LOSSES_STAGE, altered_image, hole_mask, damage_mask)

    baseline = compute_losses(0 * hole_mask)
    assert len(baseline) == 6 and all(loss > 0 for loss in baseline.values())
    assert compute_losses(damage_mask) == baseline
    assert compute_losses(hole_mask) != baseline


def test_each_network_gets_gradients_only_from_its_own_loss(objective):
    image, hole_mask = (tensor.to(objective.device) for tensor in create_inpainting_batch())
    networks = {"adversarial": objective.generator, "discriminator": objective.discriminator}
    for loss_name, trained_network in networks.items():
        for network in networks.values():
            network.zero_grad()
        losses = objective.compute_losses(ALL_LOSSES_STAGE, image, hole_mask, 0 * hole_mask)
        losses[loss_name].backward()
        for network in networks.values():
            assert {x.grad is not None for x in network.parameters()} == {
                network is trained_network
            }
