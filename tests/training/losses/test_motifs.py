from types import SimpleNamespace

import torch

from mural_training.losses.motifs import MotifLoss
from mural_training.networks.dkr_yolo.network import MOTIF_VARIANTS, DkrYolo
from support.training import MOTIF_CLASSES


def compute_class_gradient_signs(is_valid_by_class, box_count):
    network = DkrYolo(MOTIF_VARIANTS["yolov8n"], MOTIF_CLASSES).train()
    batch = {
        "img": torch.rand(1, 3, 64, 64),
        "bboxes": torch.full((box_count, 4), 0.5),
        "batch_idx": torch.zeros(box_count),
        "cls": torch.zeros(box_count),
        "valid_mask": torch.tensor(is_valid_by_class).view(1, 2, 1, 1).expand(1, 2, 16, 16),
    }
    MotifLoss(network, SimpleNamespace(box=7.5, cls=0.5, dfl=1.5))(batch).sum().backward()
    return sum(branch[-1].bias.grad for branch in network.model[-1].cv3).sign().tolist()


def test_unlabelled_region_has_no_gradient():
    assert compute_class_gradient_signs([True, False], box_count=0) == [1, 0]


def test_box_in_an_unlabelled_region_has_a_gradient():
    assert compute_class_gradient_signs([False, False], box_count=1) == [-1, 0]
