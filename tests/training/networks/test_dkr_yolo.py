import pytest
import torch
from torch import nn

from mural_training.networks.dkr_yolo.network import MOTIF_VARIANTS, DkrYolo, MotifVariant
from mural_training.networks.dkr_yolo.pyramid import ECA, REFPN, RFA
from mural_training.networks.dkr_yolo.snake import SnakeConv
from mural_training.networks.dkr_yolo.warehouse import Warehouse
from support.training import MOTIF_CLASSES, count_parameters

STOCK_VARIANT = MOTIF_VARIANTS["yolov8n"]


def create_network(variant, class_count):
    return DkrYolo(variant, tuple(map(str, range(class_count))))


def find_warehouses(network):
    return [module for module in network.modules() if isinstance(module, Warehouse)]


def test_parameter_counts_match_the_definitions():
    assert count_parameters(create_network(STOCK_VARIANT, 80)) == 3_157_200
    assert count_parameters(create_network(MotifVariant(), 20)) == pytest.approx(
        2.29e6, abs=0.005e6
    )


@pytest.mark.parametrize(
    ("switches", "expected_modules", "strides"),
    [
        ({"snake": True}, {SnakeConv}, [8, 16, 32]),
        ({"warehouse": True}, {Warehouse}, [8, 16, 32]),
        ({"re_fpn": True, "rfa": False}, {REFPN, ECA}, [8, 16, 32]),
        ({"re_fpn": True, "eca": False, "stride_4": True}, {REFPN, RFA}, [4, 8, 16, 32]),
        ({"stride_4": True}, set(), [4, 8, 16, 32]),
    ],
)
def test_modules_are_switched_independently(switches, expected_modules, strides):
    network = DkrYolo(STOCK_VARIANT.model_copy(update=switches), MOTIF_CLASSES).eval()
    module_types = set(map(type, network.modules()))
    assert module_types & {SnakeConv, Warehouse, REFPN, RFA, ECA} == expected_modules
    anchor_count = sum((64 // stride) ** 2 for stride in strides)
    assert network(torch.rand(1, 3, 64, 64))[0].shape == (1, 6, anchor_count)


def test_each_stage_has_one_warehouse():
    warehouses = find_warehouses(create_network(MotifVariant(), 2))
    assert [warehouse.slot_counts for warehouse in warehouses] == [[18, 9, 9]] * 4


def test_temperature_anneals_over_a_tenth_of_the_run():
    network = create_network(MotifVariant(), 2)
    for completed_fraction, expected in ((0, 1), (0.05, 0.5), (0.1, 0), (1, 0)):
        network.anneal_temperature(completed_fraction)
        assert [warehouse.temperature for warehouse in find_warehouses(network)] == [expected] * 4


def test_selected_classes_keep_their_scores():
    network, x = DkrYolo(STOCK_VARIANT, ("a", "b", "c")).eval(), torch.rand(1, 3, 64, 64)
    for branch in network.model[-1].cv3:
        nn.init.normal_(branch[-1].bias)
    original_output = network(x)[0]
    network.select_classes(("c", "a"))
    assert torch.allclose(network(x)[0], original_output[:, [0, 1, 2, 3, 6, 4]])
