"""Measure a damage model's accuracy and stability, through the engine at its defaults.

Usage: python benchmarks/point_accuracy.py [--model MODEL] [--points FILE.json]
           [--probes FILE.json] [--stability IMAGE...]

A label file lists objects with an `image` path and pixel coordinates. Random points have the keys
`falloff` and `paint`. Probes have `falloff`, `crack`, and `intact` boxes as [x0, y0, x1, y1].
"""

import argparse
import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import shapely
from PIL import Image
from tabulate import tabulate

import mural_core
from mural_core.raster.mosaic import open_mosaic

HIT_DISTANCE_PX = 3
CLASS_KEYS = ("falloff", "crack")
WARM_LIGHT_GAINS = (1.2, 1.0, 0.75)  # of linear red, green and blue
MIN_LOSS_FRACTION = 0.001  # an image with less loss has no meaningful relative change

Outlines = dict[str, shapely.Geometry]


@cache
def detect_outlines(image_path: Path, model: str | None) -> Outlines:
    """Return the union of each class's findings, with x = column and y = row."""
    with TemporaryDirectory() as directory:
        findings = mural_core.detect(image_path, Path(directory, "cave.gpkg"), model=model)
    outlines = findings.scale(1, -1, origin=(0, 0))
    return {key: outlines[findings["class"] == key].union_all() for key in CLASS_KEYS}


def iter_labelled_outlines(
    labels_path: Path, model: str | None
) -> Iterator[tuple[dict[str, Any], Outlines]]:
    """Yield each entry and its outlines. Paths start at the file's directory or at its parent."""
    for entry in json.loads(labels_path.read_text(encoding="utf-8")):
        image_path = labels_path.parent / entry["image"]
        if not image_path.exists():
            image_path = labels_path.resolve().parents[1] / entry["image"]
        yield entry, detect_outlines(image_path.resolve(), model)


def print_point_scores(labels_path: Path, model: str | None) -> None:
    point_counts: Counter[str] = Counter()
    covered_counts: Counter[str] = Counter()
    for entry, outlines in iter_labelled_outlines(labels_path, model):
        for key in ("falloff", "paint"):
            x, y = np.reshape(entry[key], (-1, 2)).T + 0.5
            point_counts[key] += len(x)
            covered_counts[key] += shapely.intersects_xy(outlines["falloff"], x, y).sum()
    true_count, hit_count = point_counts["falloff"], covered_counts["falloff"]
    detected_count = covered_counts.total()
    print(
        f"random points ({true_count} on losses, {point_counts['paint']} on paint): "
        f"IoU {hit_count / max(true_count + covered_counts['paint'], 1):.2f}, "
        f"precision {hit_count / max(detected_count, 1):.2f}, "
        f"recall {hit_count / max(true_count, 1):.2f}, "
        f"area ratio {detected_count / max(true_count, 1):.2f}"
    )


def print_probe_scores(labels_path: Path, model: str | None) -> None:
    hits: dict[str, list[bool]] = {key: [] for key in CLASS_KEYS}
    intact_px = flagged_px = 0.0
    for entry, outlines in iter_labelled_outlines(labels_path, model):
        for key in CLASS_KEYS:
            points = shapely.points(np.reshape(entry[key], (-1, 2)))
            hits[key].extend(shapely.dwithin(outlines[key], points, HIT_DISTANCE_PX))
        intact = shapely.union_all([shapely.box(*bounds) for bounds in entry["intact"]])
        intact_px += intact.area
        flagged_px += (intact & shapely.union_all(list(outlines.values()))).area
    for key, is_hit in hits.items():
        rate = sum(is_hit) / max(len(is_hit), 1)
        print(f"{key} probes hit: {sum(is_hit)} of {len(is_hit)} ({rate:.1%})")
    print(f"intact area flagged: {flagged_px / max(intact_px, 1):.1%}")


def scale_light(rgb: np.ndarray, gains: float | tuple[float, ...]) -> np.ndarray:
    """Multiply the linear intensities of an sRGB image by `gains`, and clip the highlights."""
    encoded = rgb / 255
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    linear = np.minimum(linear * gains, 1)
    encoded = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(encoded * 255).astype(np.uint8)


def resize_image(rgb: np.ndarray, factor: float) -> np.ndarray:
    width, height = (round(size * factor) for size in rgb.shape[1::-1])
    return np.array(Image.fromarray(rgb).resize((width, height), Image.Resampling.LANCZOS))


TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "90 degree turn": np.rot90,
    "mirror": np.fliplr,
    "warmer light": partial(scale_light, gains=WARM_LIGHT_GAINS),
    "exposure +1 stop": partial(scale_light, gains=2),
    "exposure -1 stop": partial(scale_light, gains=0.5),
    "resolution x 0.7": partial(resize_image, factor=0.7),
    "resolution x 1.5": partial(resize_image, factor=1.5),
}


def measure_loss_fraction(rgb: np.ndarray, model: str | None) -> float:
    with TemporaryDirectory() as directory:
        Image.fromarray(rgb).save(path := Path(directory, "wall.png"), compress_level=1)
        return detect_outlines(path, model)["falloff"].area / rgb[..., 0].size


def print_stability(image_paths: list[Path], model: str | None) -> None:
    """Print the relative change of each image's loss area under each of `TRANSFORMS`."""
    changes_by_image = {}
    for image_path in image_paths:
        with open_mosaic(image_path) as mosaic:  # another JPEG decoder gives other pixel values
            rgb = mosaic.read_full_extent().rgb
        if (reference := measure_loss_fraction(rgb, model)) < MIN_LOSS_FRACTION:
            print(f"{image_path.name} is excluded: its loss area is {reference:.2%}")
            continue
        fractions = [measure_loss_fraction(apply(rgb), model) for apply in TRANSFORMS.values()]
        changes_by_image[image_path.name] = np.divide(fractions, reference) - 1
    if not changes_by_image:
        return
    names, changes = list(changes_by_image), np.array(list(changes_by_image.values()))
    columns = {name: changes[:, [index]] for index, name in enumerate(TRANSFORMS)}
    rows = [
        (name, np.median(abs(values)), abs(values).max(), names[abs(values).max(1).argmax()])
        for name, values in (columns | {"all": changes}).items()
    ]
    headers = [f"change of loss area in {len(names)} images", "median", "worst", "worst image"]
    print(tabulate(rows, headers, "github", ".1%"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", help="an ONNX file, or fast (default: the bundled model)")
    parser.add_argument("--points", type=Path, help="a file of random points")
    parser.add_argument("--probes", type=Path, help="a file of probes")
    parser.add_argument("--stability", type=Path, nargs="+", metavar="IMAGE")
    arguments = parser.parse_args()
    if not (arguments.points or arguments.probes or arguments.stability):
        parser.error("set at least one of --points, --probes and --stability")
    logging.disable(logging.WARNING)
    if arguments.points:
        print_point_scores(arguments.points, arguments.model)
    if arguments.probes:
        print_probe_scores(arguments.probes, arguments.model)
    if arguments.stability:
        print_stability(arguments.stability, arguments.model)


if __name__ == "__main__":
    main()
