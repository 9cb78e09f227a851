import numpy as np

from mural_core.raster.tiling import Tile, TileAxis, TileBlender


def test_different_scores_are_cross_faded_in_the_overlap():
    rows, columns = TileAxis(64, 64, 32), TileAxis(96, 64, 32)
    blender = TileBlender(rows, columns)
    blended = [
        blender.blend_tile(Tile(left, 0, None, None), np.full((1, 64, 64), score, np.uint8))
        for left, score in zip(columns.starts, (0, 160), strict=True)
    ]
    row = np.concatenate(blended, 2)[0, 0].astype(int)
    assert (len(row), row[0], row[-1], np.abs(np.diff(row)).max()) == (96, 0, 160, 10)
