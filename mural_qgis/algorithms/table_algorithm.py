"""The base class of algorithms whose result is a table."""

from __future__ import annotations

import json
from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterFileDestination,
)

from ..base.resources import tr
from .engine_algorithm import EngineAlgorithm, Values

CSV_FILTER = "CSV (*.csv)"


class TableAlgorithm(EngineAlgorithm):
    """Runs a command that returns rows. A subclass must pass it `--format=csv`."""

    icon_name = "area"

    def add_table_outputs(self) -> None:
        """Add the optional CSV file OUTPUT, and the JSON outputs ROWS and TABLE."""
        self.addParameter(
            QgsProcessingParameterFileDestination(
                "OUTPUT", tr("Table"), CSV_FILTER, optional=True, createByDefault=False
            )
        )
        self.addOutput(QgsProcessingOutputString("ROWS", tr("Rows, as JSON")))
        self.addOutput(QgsProcessingOutputString("TABLE", tr("The table for display, as JSON")))

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        path = self.parameterAsFileOutput(parameters, "OUTPUT", context)
        if path and not path.lower().endswith(".csv"):
            raise QgsProcessingException(tr("The output file {} must end in .csv.").format(path))
        super().processAlgorithm(parameters, context, feedback)
        if not (result := self.engine_result):
            return {}
        if path:
            try:
                Path(path).write_text(result["text"] + "\n", encoding="utf-8-sig")
            except OSError as error:
                raise QgsProcessingException(f"{path}: {error.strerror}.") from error
        return {
            "ROWS": json.dumps(result["rows"]),
            "TABLE": json.dumps(result["table"]),
            "OUTPUT": path,
        }
