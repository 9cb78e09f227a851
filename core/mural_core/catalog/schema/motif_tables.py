"""The catalog's tables for motifs. docs/motifs.md describes each column."""

from mural_core.catalog.geopackage import NOW_SQL
from mural_core.catalog.schema.definition import TableDefinition
from mural_core.catalog.schema.motif_classes import DEFAULT_MOTIF_WEIGHT, MAX_MOTIF_WEIGHT

# The columns of the `motifs` layer that follow those it has in common with `damage`.
MOTIF_COLUMNS = "source TEXT DEFAULT 'manual', reviewed_by TEXT, reviewed_at DATETIME, run INTEGER"
_WEIGHT_CONSTRAINT = (
    f'CONSTRAINT "a weight is a number from 0 to {MAX_MOTIF_WEIGHT}" '
    f"CHECK (weight BETWEEN 0 AND {MAX_MOTIF_WEIGHT})"
)
MOTIF_TABLES: dict[str, TableDefinition] = {
    "ruled_motifs": TableDefinition(
        "Former boxes of the motifs that a user deleted, reshaped or reclassified",
        "POLYGON",
        "uid TEXT, wall TEXT, survey TEXT, class TEXT",
    ),
    "motif_classes": TableDefinition(
        "The vocabulary of motifs, and their weights in the priority list",
        None,
        f"""class TEXT NOT NULL UNIQUE, name_en TEXT, name_zh TEXT, colour TEXT,
        weight REAL NOT NULL DEFAULT {DEFAULT_MOTIF_WEIGHT}
        {_WEIGHT_CONSTRAINT}""",
    ),
    "motif_runs": TableDefinition(
        "Each run of a motif model",
        None,
        f"""survey_fid INTEGER, model TEXT, model_sha256 TEXT, settings TEXT, engine_version TEXT,
        finished DATETIME DEFAULT ({NOW_SQL}), library_versions TEXT""",
    ),
}
