"""The Processing algorithms `mural:area`, `mural:query`, `mural:compare` and `mural:export`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterString,
)

from ...algorithms.engine_algorithm import Values
from ...algorithms.report_algorithm import ReportAlgorithm
from ...algorithms.table_algorithm import CSV_FILTER, TableAlgorithm
from ...base.resources import get_language, tr

GROUPINGS = ("cave", "wall", "site")
EXPORT_FILTER = f"Excel (*.xlsx);;{CSV_FILTER};;GeoJSON (*.geojson);;DXF (*.dxf);;PNG (*.png)"


def get_grouping_labels() -> list[str]:
    return [tr("Cave"), tr("Wall"), tr("Site")]


class AreaAlgorithm(TableAlgorithm, ReportAlgorithm):
    def name(self) -> str:
        return "area"

    def displayName(self) -> str:
        return tr("Damage area")

    def shortHelpString(self) -> str:
        return tr(
            "Totals the proposed and accepted findings of each wall's latest survey, for a "
            "catalog or a directory of catalogs. The class 'all' is the union of the others."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.addParameter(
            QgsProcessingParameterFile("CATALOG", tr("Catalog, or directory of catalogs"))
        )
        self.addParameter(
            QgsProcessingParameterEnum("BY", tr("Group by"), get_grouping_labels(), defaultValue=0)
        )
        self.addParameter(QgsProcessingParameterBoolean("SIZES", tr("Split by size"), False))
        self.add_language_parameter()
        self.add_filter_parameters()
        self.add_table_outputs()

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        grouping = GROUPINGS[self.parameterAsEnum(parameters, "BY", context)]
        options = [f"--by={grouping}", "--format=csv"]
        if self.parameterAsBool(parameters, "SIZES", context):
            options.append("--sizes")
        return [str(self.catalog_path), *options, *self.build_report_options(parameters, context)]


class QueryAlgorithm(TableAlgorithm):
    def name(self) -> str:
        return "query"

    def displayName(self) -> str:
        return tr("Query")

    def shortHelpString(self) -> str:
        return tr(
            "Runs one read-only SpatiaLite SELECT on a catalog. Each wall has its own coordinates, "
            "so spatial joins and unions are valid only within one wall and survey."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.addParameter(QgsProcessingParameterString("SQL", "SQL", multiLine=True))
        self.add_table_outputs()

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        sql = self.parameterAsString(parameters, "SQL", context)
        return ["--format=csv", "--", str(self.catalog_path), sql]


class CompareAlgorithm(TableAlgorithm):
    icon_name = "compare"

    def name(self) -> str:
        return "compare"

    def displayName(self) -> str:
        return tr("Compare surveys")

    def shortHelpString(self) -> str:
        return tr(
            "Registers the mosaics of two surveys of a wall, by default the last two, and stores "
            "the damage that is new, has grown, is unchanged or is no longer seen."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.add_text_parameter("WALL", tr("Wall"))
        self.add_text_parameter("BEFORE", tr("Earlier survey"))
        self.add_text_parameter("AFTER", tr("Later survey"))
        self.add_table_outputs()

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        options = self.build_options(parameters, context, "WALL", "BEFORE", "AFTER")
        return [str(self.catalog_path), "--format=csv", f"--language={get_language()}", *options]


class ExportAlgorithm(ReportAlgorithm):
    icon_name = "export"

    def name(self) -> str:
        return "export"

    def displayName(self) -> str:
        return tr("Export")

    def shortHelpString(self) -> str:
        return tr(
            "Writes a workbook, CSV, GeoJSON, a DXF of each wall, or an image of the findings on "
            "their mosaics. The file extension selects the format."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.add_language_parameter()
        self.add_filter_parameters()
        self.addParameter(
            QgsProcessingParameterFileDestination("OUTPUT", tr("File"), EXPORT_FILTER)
        )
        label = tr("Replace a file that is not an earlier export")
        self.addParameter(QgsProcessingParameterBoolean("OVERWRITE", label, False))
        self.addOutput(QgsProcessingOutputString("FILES", tr("All output files, one per line")))

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        output_path = self.parameterAsFileOutput(parameters, "OUTPUT", context)
        options = self.build_report_options(parameters, context)
        if self.parameterAsBool(parameters, "OVERWRITE", context):
            options.append("--overwrite")
        return [str(self.catalog_path), f"--out={output_path}", *options]

    def build_outputs(self, result: Values) -> Values:
        return {"OUTPUT": result["path"], "FILES": result["text"]}
