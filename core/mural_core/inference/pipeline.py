"""The inference pipeline: run the tiles, cache their strips, and stitch those into findings."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np
import shapely

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.progress import ProgressCallback
from mural_core.base.thread_pool import map_parallel
from mural_core.geometry.stitching import (
    Finding,
    LabelledRuns,
    RunStitcher,
    build_findings,
    select_partition,
)
from mural_core.inference.blocks import BlockRunner, InferenceJob, TileBlock
from mural_core.inference.box_merging import attach_boxes, merge_tile_boxes
from mural_core.inference.model import DetectionModel
from mural_core.inference.options import InferenceOptions
from mural_core.inference.strip_cache import StripCache, open_strip_cache
from mural_core.raster.footprint import build_footprint_px
from mural_core.raster.mosaic import Mosaic
from mural_core.raster.orientation import UPRIGHT

# Below `MAX_RUNS_PER_COMPONENT`: the parts of a split component touch, so they must be polygonized
# in separate batches.
RUNS_PER_BATCH = 50_000
MAX_PARTITION_COUNT = 32
MAX_FINDING_COUNT = 20_000_000
MIN_TILES_FOR_CHECKPOINT = 48  # a shorter run is cheap to repeat


@dataclass(frozen=True)
class InferenceResult:
    """The findings in row-major order, and the outline of the mosaic's valid pixels."""

    findings: list[Finding]
    footprint_px: shapely.Geometry


@dataclass(frozen=True)
class _ComponentBatch:
    """Complete components, indexed by strip and then by class, and the boxes near them."""

    components: list[list[LabelledRuns]]
    boxes: np.ndarray


def run_inference(
    mosaic: Mosaic,
    model: DetectionModel,
    options: InferenceOptions,
    progress: ProgressCallback | None = None,
) -> InferenceResult:
    """Run `stream_findings` and collect all findings in memory."""
    with stream_findings(mosaic, model, options, progress) as (batches, footprint_px):
        return InferenceResult(_sort_row_major(list(chain.from_iterable(batches))), footprint_px)


@contextmanager
def stream_findings(
    mosaic: Mosaic,
    model: DetectionModel,
    options: InferenceOptions,
    progress: ProgressCallback | None = None,
) -> Iterator[tuple[Iterator[list[Finding]], shapely.Geometry]]:
    """Run `model` on every tile, reporting `progress` in tiles.

    The checkpoint file is deleted only if the `with` block succeeds.

    Yields:
        A lazy iterator over batches of findings, and the footprint. Both are in the pixels of
        `mosaic`, whatever its orientation and the downsample factor.

    Raises:
        MuralError: The mosaic is corrupt, has no valid pixel, or has too many findings.
    """
    working_mosaic = mosaic.create_working_view(options.downsample_factor)
    threshold = model.metadata.get_score_threshold(options.confidence)
    job = InferenceJob(working_mosaic, model, threshold)
    if options.checkpoint_path and job.tile_count >= MIN_TILES_FOR_CHECKPOINT:
        cache_context = open_strip_cache(options.checkpoint_path, _compute_cache_key(job))
    else:
        cache_context = open_strip_cache()
    with cache_context as cache:
        _run_missing_tiles(job, cache, options.runner, progress)
        footprint_px = build_footprint_px(mosaic, [runs for *_, runs in cache.iter_arrays("valid")])
        batches = _extract_findings(job, cache, options.confidence, footprint_px)
        batches = _limit_finding_count(batches, mosaic)
        if options.downsample_factor != 1 or mosaic.orientation != UPRIGHT:
            batches = (_transform_findings(batch, working_mosaic) for batch in batches)
            (footprint_px,) = working_mosaic.transform_to_mosaic(np.array([footprint_px]), True)
        yield map(_sort_row_major, batches), footprint_px


def _compute_cache_key(job: InferenceJob) -> str:
    """Return a key of everything the strips depend on: files, model, settings and version."""
    mosaic = job.mosaic
    stats = [Path(name).stat() for name in mosaic.dataset.files if Path(name).exists()]
    source = mosaic.compute_fingerprint(), [(stat.st_size, stat.st_mtime_ns) for stat in stats]
    settings = mosaic.downsample_factor, job.model.checksum, job.threshold, version("mural-survey")
    return json.dumps([source, settings])


def _find_missing_blocks(job: InferenceJob, cache: StripCache) -> Iterator[TileBlock]:
    for block in job.split_into_blocks():
        completed_tops = cache.read_completed_tops(block.lefts[0])
        missing = [index for index, top in enumerate(block.tops) if top not in completed_tops]
        for indices in np.split(missing, np.flatnonzero(np.diff(missing) > 1) + 1):
            if len(indices):
                yield replace(block, tops=block.tops[indices[0] : indices[-1] + 1])


def _run_missing_tiles(
    job: InferenceJob, cache: StripCache, runner: BlockRunner, progress: ProgressCallback | None
) -> None:
    blocks, total_count = list(_find_missing_blocks(job, cache)), job.tile_count
    completed_count = total_count - sum(block.tile_count for block in blocks)

    def on_tile() -> None:
        nonlocal completed_count
        completed_count += 1
        if progress:
            progress(completed_count, total_count)

    for strip in runner(job, blocks, on_tile):
        cache.add_strip(strip)


def _extract_findings(
    job: InferenceJob, cache: StripCache, confidence: float, footprint_px: shapely.Geometry
) -> Iterator[list[Finding]]:
    metadata = job.model.metadata
    if metadata.is_box_only:
        boxes = np.concatenate([boxes for *_, boxes in cache.iter_arrays("boxes")])
        return iter([merge_tile_boxes(boxes, metadata.classes, footprint_px)])

    def polygonize_batch(batch: _ComponentBatch) -> list[Finding]:
        findings = []
        for index, class_key in enumerate(metadata.classes):
            components = [by_class[index] for by_class in batch.components]
            findings += build_findings(class_key, components, metadata.min_area_px, confidence)
        return attach_boxes(findings, batch.boxes, metadata.classes, footprint_px)

    return map_parallel(polygonize_batch, _stitch_components(job, cache), prefetch_count=1)


def _stitch_components(job: InferenceJob, cache: StripCache) -> Iterator[_ComponentBatch]:
    """Yield the complete components from top to bottom, in batches of about `RUNS_PER_BATCH`."""
    metadata, tops = job.model.metadata, job.rows.starts
    stitchers = [RunStitcher(metadata.get_max_distance_px(key)) for key in metadata.classes]
    components: list[list[LabelledRuns]] = []
    box_arrays: list[np.ndarray] = []
    for strip in cache.iter_full_width_strips():
        is_last = strip.top == tops[-1]
        next_row = math.inf if is_last else strip.top + tops.step
        pairs = zip(stitchers, strip.damage_runs, strict=True)
        components.append([stitcher.add_runs(runs, next_row) for stitcher, runs in pairs])
        box_arrays.append(strip.boxes)
        run_count = sum(len(runs) for by_class in components for runs, _ in by_class)
        if is_last or run_count >= RUNS_PER_BATCH:
            # A single strip of a wide wall can contain many batches' worth of runs.
            partition_count = min(max(run_count // RUNS_PER_BATCH - 1, 1), MAX_PARTITION_COUNT)
            boxes = np.concatenate(box_arrays)
            for index in range(partition_count):
                partition = [
                    [select_partition(labelled, index, partition_count) for labelled in by_class]
                    for by_class in components
                ]
                yield _ComponentBatch(partition, boxes)
            components, box_arrays = [], box_arrays[-2:]


def _limit_finding_count(
    batches: Iterator[list[Finding]], mosaic: Mosaic
) -> Iterator[list[Finding]]:
    finding_count = 0
    for batch in batches:
        finding_count += len(batch)
        if finding_count > MAX_FINDING_COUNT:
            raise MuralError(
                "too_many_findings",
                localize(
                    "{path} exceeds the limit of {max_count:,} findings. Raise the minimum "
                    "confidence, or split it into several walls.",
                    path=mosaic.path,
                    max_count=MAX_FINDING_COUNT,
                ),
                option_hint=localize("See --confidence."),
            )
        yield batch


def _sort_row_major(findings: list[Finding]) -> list[Finding]:
    lefts, tops = shapely.bounds([finding.outline_px for finding in findings]).reshape(-1, 4).T[:2]
    return [findings[index] for index in np.lexsort((lefts, tops))]


def _transform_findings(findings: list[Finding], view: Mosaic) -> list[Finding]:
    """Transform `findings` from the pixels of `view` to those of its mosaic."""
    outlines = np.array([finding.outline_px for finding in findings], object)
    is_aligned = not any(finding.is_box for finding in findings)
    outlines = view.transform_to_mosaic(outlines, snap=is_aligned)
    boxes = np.array([finding.box_px for finding in findings], object)
    boxes = view.transform_to_mosaic(boxes, snap=is_aligned)
    return [
        replace(finding, outline_px=outline, box_px=box)
        for finding, outline, box in zip(findings, outlines, boxes, strict=True)
    ]
