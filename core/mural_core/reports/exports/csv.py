"""The CSV writer."""

from pathlib import Path

from mural_core.base.paths import write_atomically
from mural_core.base.table_format import format_csv
from mural_core.reports.exports.tables import TABLE_BUILDERS
from mural_core.reports.report_data import ReportData


def write_csv(report: ReportData, output_path: Path, table_name: str = "findings") -> list[Path]:
    """Write one of `TABLE_BUILDERS`."""
    table = TABLE_BUILDERS[table_name](report)
    text = format_csv(table.columns, table.rows, "\r\n") + "\r\n"
    with write_atomically(output_path) as temporary_path:
        # Without a byte order mark, Excel decodes Chinese text in the system code page.
        temporary_path.write_text(text, encoding="utf-8-sig", newline="")
    return [output_path]
