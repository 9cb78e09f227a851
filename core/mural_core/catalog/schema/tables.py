"""The tables of a catalog. docs/catalog.md describes each column."""

import sqlite3
from collections.abc import Sequence

from mural_core.base.constants import CHINESE_SITE_NAMES
from mural_core.catalog import geopackage
from mural_core.catalog.portable.database import SURVEY_CONDITION as SURVEY_CONDITION
from mural_core.catalog.schema.change_tables import CHANGE_LAYERS, CHANGE_TABLES
from mural_core.catalog.schema.definition import TableDefinition
from mural_core.catalog.schema.motif_classes import MOTIF_CLASSES
from mural_core.catalog.schema.motif_tables import MOTIF_COLUMNS, MOTIF_TABLES

ACTIVE_CONDITION = "status IN ('proposed', 'accepted')"
# Matches a finding that a user has accepted, rejected, drawn, reclassified, graded or annotated.
REVIEWED_CONDITION = (
    "(status IN ('accepted', 'rejected') OR source IS 'manual' "
    "OR coalesce(note > '' OR photo > '' OR condition > '' OR urgency > '', 0) "
    "OR uid IN (SELECT uid FROM ruled_ground WHERE uid NOTNULL))"
)
# The class under which a finding is totalled.
CLASS_KEY_SQL = "coalesce(nullif(nullif(class, ''), 'all'), 'unclassified')"
# These make `walls` list the walls of `surveys`. A wall with a note is never deleted.
SYNC_WALLS_STATEMENTS = (
    "INSERT INTO walls (wall) SELECT wall FROM surveys EXCEPT SELECT wall FROM walls",
    "DELETE FROM walls WHERE wall NOT IN (SELECT wall FROM surveys) AND coalesce(note, '') = ''",
)

_SURVEY_COLUMNS = "wall TEXT, survey TEXT"
_STATUS_COLUMN = (
    "status TEXT DEFAULT 'accepted' "
    "CHECK (status IN ('proposed', 'accepted', 'rejected', 'superseded'))"
)
TABLES: dict[str, TableDefinition] = {
    "damage": TableDefinition(
        "Outlines of damage",
        "MULTIPOLYGON",
        f"""uid TEXT, {_SURVEY_COLUMNS}, class TEXT, confidence REAL, {_STATUS_COLUMN},
        source TEXT DEFAULT 'manual', shape TEXT DEFAULT 'outline',
        area_m2 REAL, length_m REAL, width_mm REAL, area_px REAL, length_px REAL,
        condition TEXT CHECK (condition IN ('', 'CC0', 'CC1', 'CC2', 'CC3')),
        urgency TEXT CHECK (urgency IN ('', 'UC0', 'UC1', 'UC2', 'UC3')),
        note TEXT, photo TEXT, reviewed_by TEXT, reviewed_at DATETIME, run INTEGER""",
    ),
    "damage_boxes": TableDefinition(
        "The box of each finding (derived)",
        "POLYGON",
        f"uid TEXT, {_SURVEY_COLUMNS}, class TEXT, confidence REAL, status TEXT",
    ),
    "crack_lines": TableDefinition(
        "The centreline of each crack (derived)",
        "MULTILINESTRING",
        f"uid TEXT, {_SURVEY_COLUMNS}, length_m REAL, status TEXT",
    ),
    "motifs": TableDefinition(
        "Boxes of painted motifs",
        "POLYGON",
        f"uid TEXT, {_SURVEY_COLUMNS}, class TEXT, confidence REAL, {_STATUS_COLUMN}, "
        + MOTIF_COLUMNS,
    ),
    "marks": TableDefinition(
        "Examples for teaching a model", "GEOMETRY", f"{_SURVEY_COLUMNS}, class TEXT"
    ),
    "ruled_ground": TableDefinition(
        "Former outlines of findings that a user deleted, reshaped or reclassified",
        "MULTIPOLYGON",
        f"uid TEXT, {_SURVEY_COLUMNS}, class TEXT, written_status TEXT, written_source TEXT",
    ),
    "ruled_boxes": TableDefinition(
        "Former boxes of findings that were deleted, reshaped or reclassified without the triggers",
        "POLYGON",
        f"uid TEXT, {_SURVEY_COLUMNS}, class TEXT",
    ),
    "surveys": TableDefinition(
        "The surveyed area, mosaic and scale of each survey",
        "MULTIPOLYGON",
        """wall TEXT NOT NULL,
        survey TEXT NOT NULL CONSTRAINT "write dates as 2024-05-31" CHECK (survey IS date(survey)),
        mosaic TEXT NOT NULL, placed_mosaic TEXT,
        fingerprint TEXT, width_px INTEGER, height_px INTEGER, footprint_px BLOB,
        pixel_to_crs TEXT NOT NULL, crs TEXT NOT NULL, scale_source TEXT NOT NULL,
        area_source TEXT DEFAULT 'mosaic', complete BOOLEAN NOT NULL DEFAULT 0,
        revision INTEGER NOT NULL DEFAULT 0,
        pixel_signature TEXT, scale_measurement TEXT, site_request TEXT, UNIQUE (wall, survey)""",
    ),
    "cave": TableDefinition(
        "The site, the cave and the catalog's format",
        None,
        """format_version INTEGER NOT NULL, site TEXT, cave TEXT NOT NULL,
        crs TEXT NOT NULL, model TEXT, rules_off BOOLEAN NOT NULL DEFAULT 0,
        edited BOOLEAN NOT NULL DEFAULT 0, schema_signature TEXT, definition_checksum INTEGER""",
    ),
    "sites": TableDefinition("The predefined sites", None, "site TEXT, name_zh TEXT"),
    "walls": TableDefinition("The cave's walls", None, "wall TEXT NOT NULL UNIQUE, note TEXT"),
    "runs": TableDefinition(
        "Each run of a model",
        None,
        f"""{_SURVEY_COLUMNS}, model TEXT, model_sha256 TEXT, settings TEXT, engine_version TEXT,
        finished DATETIME DEFAULT ({geopackage.NOW_SQL}), library_versions TEXT""",
    ),
    "classes": TableDefinition(
        "The class vocabulary",
        None,
        """class TEXT NOT NULL UNIQUE, name_en TEXT, name_zh TEXT, model_class TEXT, colour TEXT,
        code TEXT, symbol TEXT DEFAULT 'outline'""",
    ),
    "totals": TableDefinition(
        "Quantities of each survey at a revision (derived)",
        None,
        """survey_fid INTEGER, revision INTEGER, class TEXT, count INTEGER, boxes INTEGER,
        unreviewed INTEGER, area_m2 REAL, accepted_m2 REAL, length_m REAL, surveyed_m2 REAL,
        area_px REAL, accepted_px REAL, length_px REAL, surveyed_px REAL""",
    ),
    "layer_styles": TableDefinition(
        "How QGIS draws the layers",
        None,
        f"""f_table_catalog TEXT, f_table_schema TEXT, f_table_name TEXT, f_geometry_column TEXT,
        styleName TEXT, styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
        owner TEXT, ui TEXT, update_time DATETIME DEFAULT ({geopackage.NOW_SQL})""",
    ),
    **CHANGE_TABLES,
    **MOTIF_TABLES,
}
MEASUREMENT_COLUMNS = ("area_m2", "length_m", "width_mm", "area_px", "length_px")
DERIVED_LAYERS = ("damage_boxes", "crack_lines")
INDEXED_LAYERS = ("damage", *DERIVED_LAYERS, "motifs", "marks", *CHANGE_LAYERS)
# Layers whose geometries are in the coordinates of a survey.
SURVEY_LAYERS = (*INDEXED_LAYERS, "ruled_ground", "ruled_boxes", "ruled_motifs", "surveys")
# Tables that have the columns `wall` and `survey`.
SURVEY_TABLES = (*SURVEY_LAYERS, "runs")
# No uid index is unique: a split inserts a copy of the row before a trigger replaces its uid.
INDEXES = {f"{name}_by_survey": f"{name} (wall, survey)" for name in INDEXED_LAYERS} | {
    f"{name}_by_uid": f"{name} (uid)"
    for name in ("damage", *DERIVED_LAYERS, "motifs", "ruled_ground", "ruled_motifs")
}

# Key, English name, Chinese name, model class, colour, code in GB/T 30237, and symbol.
DEFAULT_CLASSES = [
    ("crack", "Crack", "裂隙", "crack", "#e6002e", "21", "ticks"),
    ("falloff", "Falloff", "脱落", "falloff", "#0072ff", None, "dots"),
    ("paint_loss", "Paint loss", "颜料层脱落", "falloff", "#00b8d9", "07", "outline"),
    ("plaster_loss", "Plaster loss", "地仗脱落", "falloff", "#6a2fd6", "24", "edge_band"),
    ("flaking", "Flaking", "起甲", None, "#ff9500", "02", "triangles"),
    ("salt_disruption", "Salt disruption", "酥碱", None, "#00a05a", "19", "chevrons"),
    ("detachment", "Detachment", "空鼓", None, "#e040c8", "20", "horizontal"),
    ("craquelure", "Craquelure", "龟裂", None, "#a3b500", None, "grid"),
    ("scratch", "Scratch", "划痕", None, "#ff6f91", None, "crosses"),
    ("soot", "Soot", "烟熏", None, "#455a64", None, "diagonal"),
    ("water_stain", "Water stain", "水渍", None, "#00897b", None, "circles"),
    ("graffiti", "Graffiti", "涂写", None, "#ad1457", None, "vertical"),
    ("old_repair", "Old repair", "历史修补", None, "#8d6e63", None, "squares"),
]
_DEFAULT_ROWS: dict[str, Sequence[tuple]] = {
    "classes": DEFAULT_CLASSES,
    "motif_classes": MOTIF_CLASSES,
    "sites": list(CHINESE_SITE_NAMES.items()),
}


def create_tables(db: sqlite3.Connection, crs_wkt: str) -> None:
    """Create the tables and indexes of a catalog, and insert the default rows."""
    geopackage.create_container(db)
    srs_id = geopackage.register_crs(db, crs_wkt)
    for name, table in TABLES.items():
        geopackage.create_table(db, name, *table, srs_id)
        insert_default_rows(db, name)
    for name in INDEXED_LAYERS:
        geopackage.create_spatial_index(db, name)
    create_indexes(db)


def insert_default_rows(db: sqlite3.Connection, table: str) -> None:
    for row in _DEFAULT_ROWS.get(table, ()):
        columns = ", ".join(TABLES[table].column_names[: len(row)])
        db.execute(f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(row))})", row)


def create_indexes(db: sqlite3.Connection) -> None:
    for name, target in INDEXES.items():
        db.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {target}")


def build_model_class_sql(column: str) -> str:
    """Return SQL for the model class that the class in `column` refines, else that class itself."""
    return f"coalesce((SELECT model_class FROM classes c WHERE c.class = {column}), {column})"
