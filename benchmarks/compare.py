"""Measure `mural compare` on real murals: false change, and the recall of new losses.

Usage: python benchmarks/compare.py MURAL.jpg... [--model FILE.onnx] [--keep DIRECTORY]

Each mural is surveyed as it is, and then in a simulated second photograph: shifted, rotated by
2 degrees, alternately 15% lighter or darker, with noise and JPEG compression. A third survey has
ten of the mural's own losses pasted where the first survey detected nothing.
"""

import logging
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import cv2
import numpy as np
import shapely
from affine import Affine
from PIL import Image

import mural_core
from mural_core.geometry.operations import apply_affine
from mural_core.raster.rasterization import fill_polygons

ROTATION_DEGREES, SHIFT_PX, EXPOSURES = 2, (37.3, -22.6), (1.15, 0.85)
NOISE_STD, JPEG_QUALITY = 2, 92
PASTED_LOSS_COUNT, MAX_ATTEMPT_COUNT = 10, 20_000
MIN_LOSS_AREA_PX, MAX_LOSS_AREA_PX, CLEARANCE_PX = 150, 4000, 10
MIN_DETECTED_FRACTION = 0.25
DATES = ("2020-01-01", "2024-01-01", "2025-01-01")
FLIP_Y = Affine.scale(1, -1)  # between pixels and the coordinates of an unscaled wall


def simulate_photograph(rgb: np.ndarray, transform: Affine, exposure: float, path: Path) -> Path:
    """Write `rgb` warped, re-exposed and JPEG-compressed, as a PNG with an alpha band."""
    index_transform = Affine.translation(-0.5, -0.5) @ transform @ Affine.translation(0.5, 0.5)
    matrix, size = np.reshape(index_transform[:6], (2, 3)), rgb.shape[1::-1]
    warped = cv2.warpAffine(rgb, matrix, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    opaque = np.full(rgb.shape[:2], 255, np.uint8)
    alpha = cv2.warpAffine(opaque, matrix, size, None, cv2.INTER_NEAREST)
    noisy = warped * exposure + np.random.default_rng(0).normal(0, NOISE_STD, warped.shape)
    image = Image.fromarray(noisy.clip(0, 255).round().astype(np.uint8))
    image.save(path, "JPEG", quality=JPEG_QUALITY)
    Image.fromarray(np.dstack([np.array(Image.open(path)), alpha])).save(path, compress_level=1)
    return path


def paste_losses(
    rgb: np.ndarray, losses: np.ndarray, all_outlines: np.ndarray
) -> tuple[np.ndarray, list[shapely.Geometry]]:
    """Return `rgb` with some `losses` copied clear of `all_outlines`, and the copies' outlines."""
    rng, result = np.random.default_rng(0), rgb.copy()
    pasted: list[shapely.Geometry] = []
    areas, tree = shapely.area(losses), shapely.STRtree(all_outlines)
    sources = losses[(areas > MIN_LOSS_AREA_PX) & (areas < MAX_LOSS_AREA_PX)]
    size = np.array(rgb.shape[1::-1])
    interior = shapely.box(*(0.1 * size), *(0.9 * size))  # stays inside the image after the warp
    for _ in range(MAX_ATTEMPT_COUNT if len(sources) else 0):
        source = sources[rng.integers(len(sources))]
        x, y = (rng.uniform(0, size) - source.bounds[:2]).round()
        outline = apply_affine(source, Affine.translation(x, y))
        is_occupied = len(tree.query(outline, "dwithin", CLEARANCE_PX)) or any(
            shapely.dwithin(outline, pasted, CLEARANCE_PX)
        )
        if interior.covers(outline) and not is_occupied:
            mask = fill_polygons(np.zeros(rgb.shape[:2], np.uint8), np.array([outline]), 1) > 0
            result[mask] = np.roll(rgb, (int(y), int(x)), (0, 1))[mask]
            pasted.append(outline)
            if len(pasted) == PASTED_LOSS_COUNT:
                break
    return result, pasted


def measure_mural(
    mural_path: Path, output_directory: Path, exposure: float, model: str | None
) -> Counter[str]:
    """Return the falsely changed area, and the number of pasted losses with each outcome."""
    name, rgb = mural_path.stem, np.array(Image.open(mural_path).convert("RGB"))
    catalog, centre = output_directory / f"{name}.gpkg", (rgb.shape[1] / 2, rgb.shape[0] / 2)
    transform = Affine.translation(*SHIFT_PX) @ Affine.rotation(ROTATION_DEGREES, centre)

    def detect_outlines(path: Path, date: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the outlines of the losses and of all findings, in pixels."""
        findings = mural_core.detect(path, catalog, wall="wall", survey=date, model=model)
        outlines = apply_affine(findings.geometry.to_numpy(), FLIP_Y)
        return outlines[findings["class"] == "falloff"], outlines

    damaged_rgb, pasted = paste_losses(rgb, *detect_outlines(mural_path, DATES[0]))
    path = simulate_photograph(rgb, transform, exposure, output_directory / f"{name}-again.png")
    detect_outlines(path, DATES[1])
    comparison = mural_core.compare(catalog, before=DATES[0], after=DATES[1])
    areas_px = comparison[comparison["class"] == "all"].set_index("change").area_px
    false_px = areas_px["new"] + areas_px["grown"]
    totals = Counter({"false_change_px": false_px, "damage_px": false_px + areas_px["unchanged"]})

    path = output_directory / f"{name}-damaged.png"
    simulate_photograph(damaged_rgb, transform, exposure, path)
    detected_region = shapely.union_all(detect_outlines(path, DATES[2])[1])
    mural_core.compare(catalog, before=DATES[0], after=DATES[2])
    changes = mural_core.query(catalog, f"SELECT * FROM changes WHERE survey = '{DATES[2]}'")
    changed_regions = {
        kind: shapely.union_all(
            apply_affine(np.array(changes.geom[changes.change == kind]), FLIP_Y)
        )
        for kind in ("new", "grown")
    }
    for outline in apply_affine(np.array(pasted, object), transform):
        totals["pasted"] += 1
        detected = outline & detected_region
        if detected.area >= MIN_DETECTED_FRACTION * outline.area:
            fractions = {
                kind: (detected & region).area / detected.area
                for kind, region in changed_regions.items()
            }
            is_reported = sum(fractions.values()) >= 0.5
            outcome = max(fractions, key=fractions.__getitem__) if is_reported else "unreported"
            totals.update(["detected", outcome])
    residual_px = comparison.attrs["residual_px"]
    print(f"{mural_path.name}: residual {residual_px:.2f} px, {format_totals(totals)}")
    return totals


def format_totals(totals: Counter[str]) -> str:
    false_fraction = totals["false_change_px"] / (totals["damage_px"] or 1)
    return (
        f"{false_fraction:.2%} of the damage falsely new or grown; of {totals['pasted']} pasted "
        f"losses {totals['detected']} detected: {totals['new']} new, {totals['grown']} grown onto "
        f"a neighbour, {totals['unreported']} not reported"
    )


@click.command()
@click.argument("murals", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--model", help="An ONNX model.  [default: the bundled one]")
@click.option(
    "--keep", "output_directory", type=click.Path(exists=True), help="Keep the catalogs here."
)
def main(murals: tuple[Path, ...], model: str | None, output_directory: str | None) -> None:
    logging.disable(logging.WARNING)
    totals: Counter[str] = Counter()
    with TemporaryDirectory() as temporary_directory:
        directory = Path(output_directory or temporary_directory)
        for index, mural_path in enumerate(murals):
            totals.update(measure_mural(mural_path, directory, EXPOSURES[index % 2], model))
    print(f"all: {format_totals(totals)}")


if __name__ == "__main__":
    main()
