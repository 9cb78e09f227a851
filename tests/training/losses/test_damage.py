from types import SimpleNamespace

import pytest
import torch

from mural_training.losses.damage import (
    build_box_criterion,
    compute_inner_siou_loss,
    compute_pixel_loss,
    compute_shift_loss,
)
from mural_training.networks.yolo_mural import DamageVariant, YoloMural


@pytest.mark.parametrize(("ratio", "expected"), [(0.7, 0.91356), (1, 0.78300), (1.25, 0.69969)])
def test_inner_siou_matches_reference_for_overlapping_boxes(ratio, expected):
    boxes, targets = torch.tensor([[-2.0, -2, 2, 2]]), torch.tensor([[-1.0, -1, 5, 3]])
    assert compute_inner_siou_loss(boxes, targets, ratio).item() == pytest.approx(
        expected, abs=1e-5
    )


def test_inner_siou_matches_reference_for_distant_boxes():
    boxes, targets = torch.tensor([[0.0, 0, 1, 1]]), torch.tensor([[99.0, 0, 100, 1]])
    assert compute_inner_siou_loss(boxes, targets, 1.15).item() == pytest.approx(1.4296, abs=1e-4)


def test_inner_siou_is_zero_with_a_finite_gradient_for_identical_boxes():
    boxes = torch.tensor([[0.0, 0, 1, 1]], requires_grad=True)
    loss = compute_inner_siou_loss(boxes, boxes.detach(), 1.15)
    loss.backward()
    assert loss.item() == pytest.approx(0, abs=1e-5)
    assert boxes.grad.isfinite().all()


def test_inner_siou_replaces_only_the_iou_term():
    def compute_box_losses(ratio):
        torch.manual_seed(0)
        network = YoloMural(DamageVariant(inner_ratio=ratio)).train()
        criterion = build_box_criterion(
            network, SimpleNamespace(box=7.5, cls=0.5, dfl=1.5, epochs=1)
        )
        batch = {"batch_idx": torch.zeros(1), "cls": torch.zeros(1)}
        batch["bboxes"] = torch.full((1, 4), 0.5)
        return criterion(network(torch.rand(2, 3, 64, 64)), batch)[0].tolist()

    ciou_losses, siou_losses = compute_box_losses(0), compute_box_losses(1.15)
    assert ciou_losses[0] != pytest.approx(siou_losses[0], rel=0.01)
    assert ciou_losses[1:] == pytest.approx(siou_losses[1:])


def test_pixels_in_the_ignore_range_have_no_gradient():
    logits = torch.zeros(1, 1, 1, 3, requires_grad=True)
    compute_pixel_loss(
        logits, torch.tensor([0, 0.55, 1]).view(1, 1, 1, 3), (0.4, 0.6), 1
    ).backward()
    assert logits.grad.sign().flatten().tolist() == [1, 0, -1]


def test_shift_loss_is_zero_only_for_equivariant_logits():
    logits = torch.randn(2, 2, 96, 96, generator=torch.Generator().manual_seed(0))
    assert compute_shift_loss(logits, logits.roll((5, 9), (2, 3)), (5, 9)) < 1e-6
    assert compute_shift_loss(logits, logits, (5, 9)) > 0.02
