"""A generated data directory for mural recipes, and a shallow encoder for fast tests."""

import json
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import timm
from PIL import Image

from mural_core.demo.synthetic_damage import add_synthetic_damage
from mural_core.demo.synthetic_mural import PALETTES, generate_mural
from mural_training.networks import token_encoder

MURAL_RECIPE = """
seed = 3
teacher_zooms = [1, 0.8]
network = { name = "foundation" }
model = { tile_px = 512 }
[data]
murals = ["murals/*.png"]
left_out = ["murals/excluded.png"]
probes = ["picked.json"]
random_points = ["random.json"]
unlabelled = ["intact.png"]
sound = ["intact.png"]
cracks = ["walls"]
holes = ["falloff.png"]
textures = ["intact.png"]
folds = { north = ["north.*"], other = ["*"], empty = ["south.*"] }
[[stages]]
crop_px = 128
patch_px = 64
batch = 2
steps = 4
rate = [0.01, 0.01]
transplants = 0.5
"""
RANDOM_POINT_COUNT = 300


def read_image(path):
    return np.array(Image.open(path))


def write_mural_data(root):
    """Write `MURAL_RECIPE` and its files. `east` has no labels. `falloff.png` is south's mask."""
    rng = np.random.default_rng(0)
    for directory in ("murals", "walls/images/train", "walls/labels/train", "walls/dev"):
        (root / directory).mkdir(parents=True)
    intact_rgb = generate_mural(rng, PALETTES["Yungang"])
    rgb, masks = add_synthetic_damage(rng, intact_rgb)
    rgb, falloff_mask = rgb[-400:, :600], masks["falloff"][-400:, :600]
    cracked_plaster = np.full((200, 200, 3), 180, np.uint8)
    cracked_plaster[99:102] = 40
    images = {
        "murals/south": rgb,
        "murals/north": rgb[::-1],
        "murals/east": rgb[:150, :150],
        "murals/excluded": rgb[:150, :150],
        "falloff": falloff_mask,
        "walls/images/train/a1": cracked_plaster,
        "walls/dev/b2": cracked_plaster,
        "intact": intact_rgb[:300, :300].clip(0, 255).astype("u1"),
    }
    for name, pixels in images.items():
        Image.fromarray(pixels).save(root / f"{name}.png")
    for name in ("labels/train/a1", "dev/b2"):
        (root / f"walls/{name}.txt").write_text("0 0 0.46 1 0.46 1 0.55 0 0.55\n")
    interior_points = np.argwhere(cv2.erode(falloff_mask.astype("u1"), np.ones((7, 7))))[:, ::-1]
    picked = [{"image": "murals/south.png", "falloff": rng.choice(interior_points, 25).tolist()}]
    random = []
    for name, mask in (("south", falloff_mask), ("north", falloff_mask[::-1])):
        points = rng.integers(mask.shape[::-1], size=(RANDOM_POINT_COUNT, 2))
        is_loss = mask[points[:, 1], points[:, 0]]
        labels = {"falloff": points[is_loss].tolist(), "paint": points[~is_loss].tolist()}
        random.append({"image": f"murals/{name}.png"} | labels)
    (root / "picked.json").write_text(json.dumps(picked))
    (root / "random.json").write_text(json.dumps(random))
    (root / "recipe.toml").write_text(MURAL_RECIPE)
    return root


@cache
def _load_first_block(name, **options):
    transformer = timm.create_model(name, **options)
    transformer.blocks = transformer.blocks[:1]
    return transformer


@contextmanager
def truncate_encoder():
    """Make each new `TokenEncoder` keep only the first pretrained block, while in the context."""

    def create_model(name, **options):
        return deepcopy(_load_first_block(name, **options))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(token_encoder, "timm", SimpleNamespace(create_model=create_model))
        patch.setattr(token_encoder, "OUTPUT_BLOCKS", (0,))
        yield
