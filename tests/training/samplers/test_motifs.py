import numpy as np
import pytest

from mural_training.recipes.detection import DetectionStage, MotifAugmentation
from mural_training.samplers.motifs import MotifSampler, MotifSource
from support.training import MOTIF_CLASSES, create_box_label, create_face_image


def sample_crops(image, annotated_classes=MOTIF_CLASSES, **options):
    augmentation = MotifAugmentation(centred_fraction=1, filter_fraction=0, **options)
    sources = [MotifSource([image], frozenset(annotated_classes), 1)]
    sampler = MotifSampler(sources, MOTIF_CLASSES, augmentation, seed=1)
    stage = DetectionStage(crop_px=160, batch_size=1, step_count=1, learning_rates=(0, 0))
    return [sampler.sample_crop(np.random.default_rng(seed), stage) for seed in range(20)]


def test_box_follows_its_motif_under_augmentation():
    for crop in sample_crops(create_face_image(), log_aspect_std=0.1):
        rows, columns = np.nonzero(crop.rgb[..., 0] > (crop.rgb.max() * 0.5).clip(115))
        expected = (0, columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert crop.boxes.tolist() == [pytest.approx(expected, abs=1.5)]


def test_uncertain_region_is_masked_for_its_class_only():
    image = create_face_image(uncertain_labels=[create_box_label("halo", 220, 100, 300, 160)])
    for crop in sample_crops(image):
        (x0, y0, x1, y1), (face_mask, halo_mask) = crop.boxes[0, 1:] / 4, crop.valid_mask
        assert face_mask.all() and not halo_mask[int((y0 + y1) / 2), int((x0 + x1) / 2)]
        assert (~halo_mask).sum() <= (x1 - x0 + 2) * (y1 - y0 + 2)


def test_unannotated_class_is_masked_everywhere():
    crop = sample_crops(create_face_image(), annotated_classes=["face"])[0]
    assert not crop.valid_mask[1][crop.rgb[::4, ::4, 0] == 0].any()
