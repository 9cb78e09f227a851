"""The GeoJSON writer: findings as features, and the cave's totals as foreign members."""

import io
import json
import warnings
from pathlib import Path

import geopandas
import numpy as np
import pyogrio

from mural_core.base.paths import write_atomically
from mural_core.reports.exports.tables import build_findings_table, build_summary_table
from mural_core.reports.report_data import ReportData


def write_geojson(report: ReportData, output_path: Path) -> list[Path]:
    """Write WGS 84 (RFC 7946) for a real CRS. Wall coordinates cannot be converted and are kept."""
    findings_table, summary_table = build_findings_table(report), build_summary_table(report)
    outlines = [
        wall.survey.georeference.transform_to_catalog(wall.findings.clipped_outlines)
        for wall in report.walls
    ]
    frame = geopandas.GeoDataFrame(
        findings_table.rows, columns=findings_table.columns, geometry=np.concatenate(outlines)
    )
    foreign_members: dict[str, object] = {
        "totals": [
            {column: row[column] for column in summary_table.columns} for row in summary_table.rows
        ],
        "notices": [warning.render(report.language) for warning in report.get_warnings()],
    }
    georeference = report.walls[0].survey.georeference
    if georeference.has_real_crs:
        frame = frame.set_crs(georeference.catalog_crs)
        # The default of 7 decimals of a degree is about 1 cm, which is wider than most cracks.
        options = {"RFC7946": "YES", "COORDINATE_PRECISION": "13"}
    else:
        # Without the `crs` member of the 2008 specification, a GIS reads metres as degrees.
        foreign_members["crs"] = {"type": "name", "properties": {"name": georeference.catalog_crs}}
        options = {"COORDINATE_PRECISION": "9"}
    options["FOREIGN_MEMBERS_COLLECTION"] = json.dumps(foreign_members, ensure_ascii=False)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the missing CRS
        pyogrio.write_dataframe(frame, buffer, "damage", "GeoJSON", layer_options=options)
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_bytes(buffer.getbuffer())
    return [output_path]
