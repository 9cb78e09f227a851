"""Streaming connected-component labelling of runs, and conversion of components to findings."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

import numpy as np
import shapely

from mural_core.geometry.operations import label_components
from mural_core.geometry.polygonization import polygonize_runs
from mural_core.geometry.run_length import (
    EMPTY_RUNS,
    ROW,
    SCORE,
    START,
    compute_sort_keys,
    find_adjacent_runs,
    get_run_lengths,
)

MAX_RUNS_PER_COMPONENT = 200_000  # a larger outline would exhaust memory, here or in QGIS


@dataclass(frozen=True)
class Finding:
    """One detection, in pixel coordinates (x = column, y = row).

    Attributes:
        is_box: Whether `outline_px` is only a bounding box, from a box-only model.
        box_px: The matching box of the box head. None denotes the outline's envelope.
    """

    class_key: str
    confidence: float
    outline_px: shapely.MultiPolygon
    is_box: bool = False
    box_px: shapely.Polygon | None = None


LabelledRuns = tuple[np.ndarray, np.ndarray]
"""Runs in any order, and the component label of each."""


class RunStitcher:
    """Labels the runs of one class from top to bottom, retaining only incomplete components.

    Pixels within `max_distance_px` of each other, along both axes, belong to one component.
    """

    def __init__(self, max_distance_px: int) -> None:
        self._max_distance_px = max_distance_px
        self._open_components: list[list[np.ndarray]] = []
        # The runs that later rows can still connect to, and the open component of each.
        self._frontier_runs, self._frontier_components = EMPTY_RUNS, np.empty(0, int)

    def add_runs(self, runs: np.ndarray, next_row: float) -> LabelledRuns:
        """Add the runs above `next_row`, and return the components that no later row can extend.

        A component with more than `MAX_RUNS_PER_COMPONENT` runs is closed, and its continuation
        becomes a new component.
        """
        # The graph's nodes are the open components, then the frontier runs, then the new runs.
        open_count, distance_px = len(self._open_components), self._max_distance_px
        active_runs = np.concatenate([self._frontier_runs, runs])
        run_edges = find_adjacent_runs(active_runs, distance_px, distance_px) + open_count
        frontier_nodes = np.arange(len(self._frontier_runs)) + open_count
        edges = np.c_[run_edges, [self._frontier_components, frontier_nodes]]
        labels = label_components(open_count + len(active_runs), edges)
        previous_labels, active_labels = labels[:open_count], labels[open_count:]
        new_labels = labels[len(labels) - len(runs) :]

        run_counts = np.bincount(new_labels, minlength=len(labels))
        np.add.at(run_counts, previous_labels, list(map(_count_runs, self._open_components)))
        is_frontier = active_runs[:, ROW] >= next_row - distance_px
        is_frontier &= run_counts[active_labels] <= MAX_RUNS_PER_COMPONENT
        open_labels, self._frontier_components = np.unique(
            active_labels[is_frontier], return_inverse=True
        )
        self._frontier_runs = active_runs[is_frontier]

        previous_runs: dict[int, list[np.ndarray]] = defaultdict(list)
        for label, component in zip(previous_labels.tolist(), self._open_components, strict=True):
            previous_runs[label] += component
        is_open = np.isin(new_labels, open_labels)
        order = np.flatnonzero(is_open)[np.argsort(new_labels[is_open], kind="stable")]
        run_indices = np.split(order, np.searchsorted(new_labels[order], open_labels))[1:]
        self._open_components = [
            [*previous_runs.pop(label, []), runs[indices]]
            for label, indices in zip(open_labels.tolist(), run_indices, strict=True)
        ]

        # The entries left in `previous_runs` are complete.
        closed_counts = list(map(_count_runs, previous_runs.values()))
        closed_labels = np.repeat(np.array(list(previous_runs), int), closed_counts)
        return (
            np.concatenate([runs[~is_open], *chain.from_iterable(previous_runs.values())]),
            np.r_[new_labels[~is_open], closed_labels],
        )


def _count_runs(run_arrays: list[np.ndarray]) -> int:
    return sum(map(len, run_arrays))


def select_partition(
    labelled_runs: LabelledRuns, partition_index: int, partition_count: int
) -> LabelledRuns:
    """Return the components whose label modulo `partition_count` is `partition_index`."""
    runs, labels = labelled_runs
    new_labels, partitions = np.divmod(labels, partition_count)
    selected = partitions == partition_index
    return runs.compress(selected, 0), new_labels[selected]


def build_findings(
    class_key: str, batches: list[LabelledRuns], min_area_px: int, min_confidence: float
) -> list[Finding]:
    """Polygonize the components that reach `min_area_px` and `min_confidence`.

    A component's confidence is its mean score. Labels need be unique only within a batch.
    """
    offsets = np.cumsum([0, *(labels.max(initial=0) + 1 for _, labels in batches)])
    runs = np.concatenate([runs for runs, _ in batches])
    labels = np.concatenate(
        [labels + offset for (_, labels), offset in zip(batches, offsets, strict=False)]
    )
    areas_px = np.bincount(labels, get_run_lengths(runs))
    confidences = np.bincount(labels, runs[:, SCORE]) / np.maximum(areas_px, 1) / 255
    keep_mask = (areas_px >= max(min_area_px, 1)) & (confidences >= min_confidence)
    order = np.flatnonzero(keep_mask[labels])
    order = order[np.argsort(compute_sort_keys(runs, START)[order])]
    outlines = polygonize_runs(runs[order], labels[order])
    return [
        Finding(class_key, confidence, outline)
        for confidence, outline in zip(confidences[keep_mask].tolist(), outlines, strict=True)
    ]
