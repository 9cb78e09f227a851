"""Classification of damage as new, grown, unchanged, no longer seen or missed.

A difference between two sets of findings is a change only where the images differ too. Elsewhere
it is attributed to the model or the reviewer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import cv2
import numpy as np
import shapely
from rasterio.features import shapes as polygonize_mask
from rasterio.windows import Window

from mural_core.base.progress import ProgressCallback
from mural_core.catalog.derived.aggregation import group_pairs
from mural_core.geometry.operations import convert_to_multipolygons
from mural_core.raster.rasterization import fill_polygons
from mural_core.workflows.change.difference_map import DifferenceMap, create_disc_kernel

BLOCK_SIZE_PX, BLOCK_MARGIN_PX = 960, 32
# How far two outlines of one edge may differ, in addition to the registration error.
OUTLINE_TOLERANCE_PX = 1
# Lost paint of the plaster's own colour leaves gaps in the difference, of up to twice this width.
CLOSING_RADIUS_PX = 4


@dataclass(frozen=True)
class ClassOutlines:
    """The outlines of one model class in both surveys, in pixels of the later mosaic.

    Attributes:
        is_visible: False for damage that images do not show, such as hollow plaster. Its outlines
            are compared without the difference map.
    """

    earlier: np.ndarray
    later: np.ndarray
    is_visible: bool

    @cached_property
    def earlier_tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.earlier)

    @cached_property
    def later_tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.later)


@dataclass(frozen=True)
class ChangedRegions:
    """The polygons within which the damage of one class has shrunk or expanded."""

    shrunk: list[shapely.Geometry] = field(default_factory=list)
    expanded: list[shapely.Geometry] = field(default_factory=list)


@dataclass(frozen=True)
class ClassifiedPart:
    """The part of a finding that has one kind of change.

    Attributes:
        finding_index: Into `ClassOutlines.earlier` if `is_earlier`, else `ClassOutlines.later`.
    """

    change: str
    finding_index: int
    is_earlier: bool
    geometry: shapely.Geometry


def get_tolerance_px(difference_map: DifferenceMap) -> int:
    """Return the distance by which an outline must move to count as changed."""
    return difference_map.max_offset_px + OUTLINE_TOLERANCE_PX


def find_changed_regions(
    classes: list[ClassOutlines],
    difference_map: DifferenceMap,
    size_px: tuple[int, int],
    progress: ProgressCallback | None = None,
) -> list[ChangedRegions]:
    """Return the changed regions of each of `classes`, on a mosaic of (width, height) `size_px`."""
    results = [ChangedRegions() for _ in classes]
    width, height = size_px
    origins = list(product(range(0, height, BLOCK_SIZE_PX), range(0, width, BLOCK_SIZE_PX)))
    tolerance_px, full_extent = get_tolerance_px(difference_map), Window(0, 0, width, height)
    window_size = BLOCK_SIZE_PX + 2 * BLOCK_MARGIN_PX
    for completed_count, (top, left) in enumerate(origins, 1):
        window = Window(left - BLOCK_MARGIN_PX, top - BLOCK_MARGIN_PX, window_size, window_size)
        window = window.intersection(full_extent)
        change_mask = None  # read lazily: most blocks have no difference between the outlines
        for outlines, regions in zip(classes, results, strict=True):
            earlier_mask = _rasterize_outlines(outlines.earlier_tree, window)
            later_mask = _rasterize_outlines(outlines.later_tree, window)
            for mask, other_mask, polygons in (
                (earlier_mask, later_mask, regions.shrunk),
                (later_mask, earlier_mask, regions.expanded),
            ):
                seed_mask = mask > cv2.dilate(other_mask, create_disc_kernel(tolerance_px))
                if outlines.is_visible and seed_mask.any():
                    if change_mask is None:
                        change_mask = difference_map.read_change_mask(window)
                    seed_mask &= change_mask
                polygons.extend(_polygonize_seeds(seed_mask, window, tolerance_px))
        if progress:
            progress(completed_count, len(origins))
    return results


def _rasterize_outlines(tree: shapely.STRtree, window: Window) -> np.ndarray:
    left, top, width, height = window.flatten()
    bounds = (left - 1, top - 1, left + width + 1, top + height + 1)
    outlines = shapely.clip_by_rect(tree.geometries[tree.query(shapely.box(*bounds))], *bounds)
    return fill_polygons(np.zeros((height, width), np.uint8), outlines, 1, origin=(left, top))


def _polygonize_seeds(
    seed_mask: np.ndarray, window: Window, tolerance_px: int
) -> list[shapely.Geometry]:
    """Polygonize changed pixels, with the adjacent band that `tolerance_px` had excluded."""
    if not seed_mask.any():
        return []
    kernel = create_disc_kernel(tolerance_px + 2 + CLOSING_RADIUS_PX)
    dilated = cv2.dilate(seed_mask.view(np.uint8), kernel)
    closed = cv2.erode(dilated, create_disc_kernel(CLOSING_RADIUS_PX))
    polygons = [shapely.geometry.shape(shape) for shape, _ in polygonize_mask(closed, closed > 0)]
    return list(shapely.transform(polygons, lambda xy: xy + window.flatten()[:2]))


def link_findings(outlines: ClassOutlines, difference_map: DifferenceMap) -> np.ndarray:
    """Return the (2, N) indices of earlier and later findings that are the same damage."""
    links = outlines.later_tree.query(outlines.earlier, "dwithin", difference_map.max_offset_px)
    return links[:, np.lexsort(links[::-1])]


def classify_findings(
    outlines: ClassOutlines, links: np.ndarray, regions: ChangedRegions, min_area_px: float
) -> Iterator[ClassifiedPart]:
    """Yield the parts of each later finding (new, grown, unchanged), then those of earlier ones.

    Args:
        links: The result of `link_findings`.
        min_area_px: The smallest changed area of one finding that is reported.
    """
    earlier, later = outlines.earlier, outlines.later
    removed_parts = _extract_changed_parts(earlier, later, links, regions.shrunk, min_area_px)
    added_parts = _extract_changed_parts(later, earlier, links[::-1], regions.expanded, min_area_px)
    earlier_indices_by_later = group_pairs(links[::-1])
    for index, outline in enumerate(later):
        if added := added_parts.get(index):
            # One outline may enclose both an old loss and a new one that does not touch it.
            polygons = shapely.get_parts(added)
            previous = shapely.union_all(earlier[earlier_indices_by_later.get(index, [])])
            is_adjacent = shapely.dwithin(previous, polygons, CLOSING_RADIUS_PX)
            for change, mask in (("new", ~is_adjacent), ("grown", is_adjacent)):
                if mask.any():
                    yield ClassifiedPart(
                        change, index, False, shapely.multipolygons(polygons[mask])
                    )
        if remainder := (outline - added if added else outline):
            yield ClassifiedPart("unchanged", index, False, remainder)
    linked_earlier_indices = set(links[0].tolist())
    for index, outline in enumerate(earlier):
        if removed := removed_parts.get(index):
            yield ClassifiedPart("no_longer_seen", index, True, removed)
        elif index not in linked_earlier_indices:
            yield ClassifiedPart("missed", index, True, outline)


def _extract_changed_parts(
    outlines: np.ndarray,
    other_outlines: np.ndarray,
    links: np.ndarray,
    regions: list[shapely.Geometry],
    min_area_px: float,
) -> dict[int, shapely.Geometry]:
    """Return, by index, the part of each outline inside `regions` and outside linked outlines."""
    tree, parts, linked_indices = shapely.STRtree(regions), {}, group_pairs(links)
    for index, region_indices in group_pairs(tree.query(outlines, "intersects")).items():
        part = outlines[index] & shapely.union_all(tree.geometries[region_indices])
        if index in linked_indices:
            part -= shapely.union_all(other_outlines[linked_indices[index]])
        elif part.area > outlines[index].area / 2:
            part = outlines[index]
        if part.area >= min_area_px:
            (parts[index],) = convert_to_multipolygons(np.array([part]))
    return parts
