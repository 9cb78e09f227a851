"""GeoPackage geometry blobs: an 8-byte header, an optional envelope, and WKB."""

from __future__ import annotations

import sqlite3
import struct
from functools import partial

MAGIC = b"GP"
HEADER_BYTES = 8
FLAG_LITTLE_ENDIAN, FLAG_XY_ENVELOPE, FLAG_EMPTY = 0b1, 0b10, 0b10000
WKB_MULTIPOLYGON = 6

_FLAGS_OFFSET, _SRS_ID_OFFSET = 3, 4
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)  # indexed by bits 1-3 of the flags
_WKB_POINT, _WKB_LINE_STRING, _WKB_POLYGON, _WKB_CIRCULAR_STRING = 1, 2, 3, 8
_WKB_DIMENSION_COUNTS = (2, 3, 3, 4)  # XY, XYZ, XYM and XYZM, indexed by type code // 1000


def _get_envelope_size(blob: bytes) -> int:
    return _ENVELOPE_BYTES[blob[_FLAGS_OFFSET] >> 1 & 0b111]


def _get_byte_order(blob: bytes) -> str:
    return "<" if blob[_FLAGS_OFFSET] & FLAG_LITTLE_ENDIAN else ">"


def extract_wkb(blob: bytes) -> bytes:
    return blob[HEADER_BYTES + _get_envelope_size(blob) :]


def read_wkb_type(wkb: bytes) -> int:
    """Return the geometry type code of ISO or extended WKB, without its dimension flags."""
    return (int.from_bytes(wkb[1:5], "little" if wkb[0] else "big") & 0xFFFF) % 1000


def read_srs_id(blob: bytes) -> int:
    return struct.unpack_from(f"{_get_byte_order(blob)}i", blob, _SRS_ID_OFFSET)[0]


def is_empty_geometry(blob: bytes | None) -> bool:
    return bool(blob and blob[_FLAGS_OFFSET] & FLAG_EMPTY)


def read_envelope(blob: bytes) -> tuple[float, ...]:
    """Return (min_x, max_x, min_y, max_y) of a non-empty geometry."""
    if _get_envelope_size(blob):
        return struct.unpack_from(f"{_get_byte_order(blob)}4d", blob, HEADER_BYTES)
    # The envelope is optional, and GDAL omits it for points.
    vertices: list[tuple[float, ...]] = []
    _collect_vertices(blob, HEADER_BYTES, vertices)
    xs, ys = [vertex[0] for vertex in vertices], [vertex[1] for vertex in vertices]
    return min(xs), max(xs), min(ys), max(ys)


def _collect_vertices(data: bytes, offset: int, vertices: list[tuple[float, ...]]) -> int:
    """Append the vertices of the ISO WKB at `offset` to `vertices`, and return its end offset."""
    byte_order = "<" if data[offset] else ">"
    offset += 1

    def read_uint32() -> int:
        nonlocal offset
        offset += 4
        return struct.unpack_from(f"{byte_order}I", data, offset - 4)[0]

    def read_vertices(vertex_count: int) -> None:
        nonlocal offset
        vertex = struct.Struct(f"{byte_order}{_WKB_DIMENSION_COUNTS[dimension_code]}d")
        start, offset = offset, offset + vertex_count * vertex.size
        vertices.extend(vertex.iter_unpack(data[start:offset]))

    dimension_code, geometry_type = divmod(read_uint32(), 1000)
    if geometry_type == _WKB_POINT:
        read_vertices(1)
    elif geometry_type in (_WKB_LINE_STRING, _WKB_CIRCULAR_STRING):
        read_vertices(read_uint32())
    else:
        for _ in range(read_uint32()):
            if geometry_type == _WKB_POLYGON:
                read_vertices(read_uint32())
            else:
                offset = _collect_vertices(data, offset, vertices)
    return offset


def _read_envelope_value(index: int, blob: bytes) -> float:
    return read_envelope(blob)[index]


def register_spatial_functions(db: sqlite3.Connection) -> None:
    """Define the five SQL functions that the triggers of a GeoPackage spatial index call."""
    db.create_function("ST_IsEmpty", 1, is_empty_geometry)
    for index, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY")):
        db.create_function(name, 1, partial(_read_envelope_value, index))
