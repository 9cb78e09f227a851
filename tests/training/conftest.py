import pytest
import torch

from mural_training.export.weights import load_detector
from mural_training.networks.registry import NAMED_VARIANTS, convert_detector
from support.mural_data import read_image, truncate_encoder, write_mural_data
from support.training import RELEASE_WEIGHTS_PATH


@pytest.fixture(scope="session")
def mural_root(tmp_path_factory):
    return write_mural_data(tmp_path_factory.mktemp("data"))


@pytest.fixture
def shallow_encoder():
    with truncate_encoder():
        yield


@pytest.fixture
def foundation_network(shallow_encoder, mural_root):
    """The released network with a random context branch, which has a large effect on its output."""
    torch.manual_seed(0)
    release_network = load_detector(RELEASE_WEIGHTS_PATH)
    network = convert_detector(
        release_network, NAMED_VARIANTS["foundation"], release_network.classes
    )
    branch = network.eval().context_branch
    rgb = torch.from_numpy(read_image(mural_root / "murals/south.png")[:384, :512])
    tokens = branch.encoder(rgb.permute(2, 0, 1)[None] / 255)
    branch.norm.running_mean.copy_(tokens.mean((0, 2, 3)))
    branch.norm.running_var.copy_(tokens.var((0, 2, 3)))
    torch.nn.init.normal_(branch.output.weight, std=0.3)
    return network
