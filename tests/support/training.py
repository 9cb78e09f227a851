"""Paths, inputs and small networks for the tests of mural_training."""

import numpy as np
import pytest
import shapely
import torch
from click.testing import CliRunner
from PIL import Image
from torch import nn

from mural_training.cli import main
from mural_training.datasets.labels import Label, LabelledImage
from mural_training.networks.aot_gan.config import GeneratorConfig
from mural_training.networks.dkr_yolo.network import DkrYolo, MotifVariant
from mural_training.networks.dkr_yolo.snake import SnakeConv
from support.commands import REPOSITORY_ROOT, SHARED_DATA_DIRECTORY

RECIPE_DIRECTORY = REPOSITORY_ROOT / "training" / "recipes"
WEIGHTS_DIRECTORY = REPOSITORY_ROOT / "training" / "weights"
# A fixed `laptop` network, so that the pipeline tests do not change with the bundled models.
RELEASE_WEIGHTS_PATH = REPOSITORY_ROOT / "tests" / "fixtures" / "release_d08ca66" / "yolo-mural.pt"
MOTIF_CLASSES = ("face", "halo")
SMALL_GENERATORS = [
    GeneratorConfig(name="paper", channels=16, block_count=1),
    GeneratorConfig(name="laptop", channels=8, block_count=3),
]
SMALL_INPAINTING_RECIPE = """
seed = 1
optimiser = "muon"
plain_share = 0.5
data = { murals = ["**/*"], held_out = 0.3 }
generator = { name = "laptop", width = 8, blocks = 3 }
discriminator = { width = 4 }
features = { network = "resnet10t", perceptual = ["act1"], style = ["act1"], pretrained = false }
stages = [
  { crop_px = 64, batch = 2, steps = 3, rate = [0.1, 0.1], losses = { l1 = 1 } },
  { crop_px = 64, batch = 2, steps = 3, rate = [0.1, 0], losses = { style = 1, adversarial = 1 } },
]
"""

requires_shared_data = pytest.mark.skipif(
    not SHARED_DATA_DIRECTORY.is_dir(), reason="../shared/data is missing"
)


def run_mural_train(*arguments, expected_exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == expected_exit_code, result.output
    return result


def count_parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def create_box_label(class_name, *bounds):
    return Label(class_name, shapely.box(*bounds), is_box=True)


def create_face_image(**fields):
    """Return a black 400 x 300 image with a white 80 x 60 rectangle labelled as a face."""
    rgb = np.zeros((300, 400, 3), np.uint8)
    rgb[100:160, 220:300] = 255
    labels = [create_box_label("face", 220, 100, 300, 160)]
    return LabelledImage(REPOSITORY_ROOT, "scene", lambda: rgb, labels, **fields)


def create_noise_image(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (40, 40, 3), np.uint8)
    return Image.fromarray(noise).resize((200, 200), Image.Resampling.BICUBIC)


def enable_snake_offsets(network):
    """Make the snake convolutions of `network` deform. They are initialized as straight lines."""
    for module in network.modules():
        if isinstance(module, SnakeConv):
            nn.init.ones_(module.increment_conv.bn.weight)
    return network


def create_active_dkr_yolo():
    """Return the paper's DKR-YOLO with dynamic kernels, snake offsets and batch statistics."""
    torch.manual_seed(0)
    network = enable_snake_offsets(DkrYolo(MotifVariant(), MOTIF_CLASSES))
    network.anneal_temperature(1)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum, module.eps = 1.0, 0.1
    network.train().compute_feature_maps(torch.rand(4, 3, 128, 128))
    return network.eval()


def create_perturbed_generator(config):
    """Return a generator with no zero weights, so that every layer affects the output."""
    torch.manual_seed(0)
    generator = config.build_generator()
    for parameter in generator.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return generator


def create_inpainting_batch():
    """Return two random images in [-1, 1], and their hole masks."""
    torch.manual_seed(1)
    hole_mask = torch.zeros(2, 1, 64, 96)
    hole_mask[..., 20:40, 30:50] = 1
    return torch.rand(2, 3, 64, 96) * 2 - 1, hole_mask
