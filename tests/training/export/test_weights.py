import pytest
import torch

from mural_training.export import weights
from mural_training.networks.dkr_yolo.network import MotifVariant
from support.assertions import raises_mural_error
from support.training import MOTIF_CLASSES, WEIGHTS_DIRECTORY, create_active_dkr_yolo


def copy_detector(source, target):
    weights.save_detector(weights.load_detector(source), target)


def copy_generator(source, target):
    weights.save_generator(*weights.load_generator(source), target)


@pytest.mark.parametrize("path", sorted(WEIGHTS_DIRECTORY.glob("*.pt")), ids=lambda x: x.name)
def test_committed_weights_round_trip_unchanged(tmp_path, path):
    copy_weights = copy_generator if path.stem == "aot-gan" else copy_detector
    copy_weights(path, tmp_path / path.name)
    expected, actual = torch.load(path), torch.load(tmp_path / path.name)
    expected_state, actual_state = expected.pop("state"), actual.pop("state")
    # A file that predates a variant's key lacks it, and may hold the former distillation head.
    assert actual.pop("variant", {}).items() >= expected.pop("variant", {}).items()
    assert actual == expected
    expected_state = {k: v for k, v in expected_state.items() if not k.startswith("hint")}
    torch.testing.assert_close(actual_state, expected_state, rtol=0, atol=0)


def test_weights_file_omits_the_frozen_encoder(tmp_path, foundation_network):
    weights.save_detector(foundation_network, tmp_path / "weights.pt")
    keys = torch.load(tmp_path / "weights.pt")["state"]
    assert "context_branch.output.weight" in keys
    assert not [key for key in keys if ".encoder." in key]


def test_motif_network_with_warehouses_round_trips(tmp_path):
    network = create_active_dkr_yolo()
    weights.save_detector(network, tmp_path / "weights.pt")
    loaded = weights.load_detector(tmp_path / "weights.pt")
    assert (loaded.variant, loaded.classes) == (MotifVariant(), MOTIF_CLASSES)
    assert torch.equal(loaded.model[1].warehouse.cells, network.model[1].warehouse.cells.half())
    assert loaded.model[1].warehouse.temperature == 0


def test_weights_of_another_kind_are_rejected():
    with raises_mural_error("invalid_weights"):
        weights.load_detector(WEIGHTS_DIRECTORY / "aot-gan.pt")
