"""Run-length encoding of masks: the representation of damage between tiles and polygons.

A run array is (N, 4) int32. Its columns are the row, the first column, the column after the last,
and the sum of the pixel scores. Runs are in row-major order unless documented otherwise.
"""

import numpy as np

ROW, START, END, SCORE = range(4)
EMPTY_RUNS = np.empty((0, 4), np.int32)
ROW_STRIDE = 2**20  # of a sort key; exceeds the maximum mosaic width


def encode_runs(
    mask: np.ndarray, left: int, top: int, scores: np.ndarray | None = None
) -> np.ndarray:
    """Encode a boolean (H, W) mask whose origin is at (`left`, `top`).

    `scores` has the shape of `mask`. Without it, the `SCORE` column is zero.
    """
    padded = np.zeros((len(mask), mask.shape[1] + 2), bool)
    padded[:, 1:-1] = mask
    flat = padded.ravel()
    rows, columns = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), padded.shape[1])
    runs = np.zeros((len(rows) // 2, 4), np.int32)
    runs[:, ROW], runs[:, START], runs[:, END] = rows[::2], columns[::2], columns[1::2]
    if scores is not None and len(runs):
        lengths = get_run_lengths(runs)
        runs[:, SCORE] = np.add.reduceat(scores[mask], np.cumsum(lengths) - lengths, dtype=np.int32)
    runs += np.array([top, left, left, 0], np.int32)
    return runs


def get_run_lengths(runs: np.ndarray) -> np.ndarray:
    return runs[:, END] - runs[:, START]


def compute_sort_keys(runs: np.ndarray, endpoint: int) -> np.ndarray:
    """Return row-major sort keys of the runs' `endpoint`, which is `START` or `END`."""
    return runs[:, ROW].astype(np.int64) * ROW_STRIDE + runs[:, endpoint]


def merge_runs(run_arrays: list[np.ndarray]) -> np.ndarray:
    """Merge the runs of non-overlapping regions, joining runs that are contiguous in a row."""
    runs = np.concatenate([EMPTY_RUNS, *run_arrays])
    if not len(runs):
        return runs
    runs = runs[np.argsort(compute_sort_keys(runs, START), kind="stable")]
    follows_gap = compute_sort_keys(runs, START)[1:] > compute_sort_keys(runs, END)[:-1]
    group_starts = np.flatnonzero(np.r_[True, follows_gap])
    merged = runs[group_starts]
    merged[:, END] = runs[np.r_[group_starts[1:], len(runs)] - 1, END]
    merged[:, SCORE] = np.add.reduceat(runs[:, SCORE], group_starts)
    return merged


def expand_ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated integers of the half-open ranges, and the range index of each."""
    range_indices = np.repeat(np.arange(len(starts)), ends - starts)
    offsets = ends - np.cumsum(ends - starts)
    return np.arange(len(range_indices)) + offsets[range_indices], range_indices


def find_adjacent_runs(runs: np.ndarray, max_dx_px: int, max_dy_px: int) -> np.ndarray:
    """Return the (2, M) index pairs of runs with pixels within `max_dx_px` and `max_dy_px`."""
    starts, ends = compute_sort_keys(runs, START), compute_sort_keys(runs, END)
    same_row = np.flatnonzero(starts[1:] < ends[:-1] + max_dx_px)
    pairs = [(same_row + 1, same_row)]
    for row_offset in range(ROW_STRIDE, (max_dy_px + 1) * ROW_STRIDE, ROW_STRIDE):
        first = np.searchsorted(ends, starts + row_offset - max_dx_px, "right")
        pairs.append(expand_ranges(first, np.searchsorted(starts, ends + row_offset + max_dx_px)))
    return np.concatenate(pairs, 1)
