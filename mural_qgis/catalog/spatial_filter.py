"""Finding the findings that lie entirely outside a drawn surveyed area, which totals exclude."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from itertools import product

from qgis.core import QgsGeometry, QgsGeometryEngine, QgsRectangle

from .portable.database import SURVEY_CONDITION
from .reader import SurveyRecord, decode_geometry

QUADTREE_DEPTH = 4


def _iterate_exterior_cells(
    area: QgsGeometryEngine, cell: QgsRectangle, depth: int
) -> Iterator[QgsRectangle]:
    """Yield quadtree cells that together cover the part of `cell` outside `area`."""
    polygon = QgsGeometry.fromRect(cell)
    if area.contains(polygon.constGet()):
        return
    if not depth or not area.intersects(polygon.constGet()):
        yield cell
        return
    centre = cell.center()
    for x, y in product((cell.xMinimum(), cell.xMaximum()), (cell.yMinimum(), cell.yMaximum())):
        quadrant = QgsRectangle(x, y, centre.x(), centre.y())
        yield from _iterate_exterior_cells(area, quadrant, depth - 1)


def _find_outside_fids(
    db: sqlite3.Connection, survey: SurveyRecord, outline: QgsGeometry
) -> set[int]:
    area = QgsGeometry.createGeometryEngine(outline.constGet())
    area.prepareGeometry()
    bounds = db.execute(
        "SELECT min(minx), min(miny), max(maxx), max(maxy) FROM rtree_damage_geom"
    ).fetchone()
    if bounds[0] is None:
        return set()
    candidate_fids = {
        fid
        for cell in _iterate_exterior_cells(area, QgsRectangle(*bounds), QUADTREE_DEPTH)
        for (fid,) in db.execute(
            "SELECT id FROM rtree_damage_geom "
            "WHERE maxx >= ? AND maxy >= ? AND minx <= ? AND miny <= ?",
            (cell.xMinimum(), cell.yMinimum(), cell.xMaximum(), cell.yMaximum()),
        )
    }
    outside_fids = set()
    query = f"SELECT geom FROM damage WHERE fid = :fid AND {SURVEY_CONDITION}"
    for fid in candidate_fids:
        for (blob,) in db.execute(query, {**survey.key, "fid": fid}):
            geometry = decode_geometry(blob)  # it owns the pointer that `constGet` returns
            if not area.intersects(geometry.constGet()):
                outside_fids.add(fid)
    return outside_fids


class OutsideFindingCache:
    """Caches the last result, which is valid until the area changes or a model runs."""

    def __init__(self) -> None:
        self._cache_key: tuple = ()
        self._fids: set[int] = set()

    def get_fids(self, db: sqlite3.Connection, survey: SurveyRecord) -> set[int]:
        """Return the fids of the findings outside the surveyed area of `survey`."""
        rows = db.execute(
            "SELECT geom, (SELECT max(fid) FROM runs) FROM surveys "
            "WHERE fid = ? AND area_source = 'manual' AND geom NOTNULL",
            (survey.fid,),
        ).fetchall()
        if (cache_key := (survey, *map(tuple, rows))) != self._cache_key:
            outline = decode_geometry(rows[0][0]).makeValid() if rows else None
            self._fids = set() if outline is None else _find_outside_fids(db, survey, outline)
            self._cache_key = cache_key
        return self._fids
