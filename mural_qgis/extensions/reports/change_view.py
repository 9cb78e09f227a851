"""The result of a comparison: a dialog with its totals, and a layer of its changes."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsCategorizedSymbolRenderer, QgsRendererCategory, QgsVectorLayer
from qgis.PyQt.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from ...base.resources import tr
from ...layers.project_layers import open_layer, quote_sql_literal
from ...ui.table_query import Row
from .result_table import ResultTable
from .sheets.layers import create_change_symbol


class ChangeDialog(QDialog):
    """Shows a comparison's totals. `accepted` requests a change sheet."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Change"))
        self.resize(860, 520)
        self.table = ResultTable(uses_display_names=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.addButton(tr("Change sheet…"), QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(self.table)
        layout.addWidget(buttons)


def create_change_layer(catalog: Path, rows: list[Row]) -> QgsVectorLayer:
    """Return the changed regions of the comparison whose totals are `rows`.

    An edit to either survey sets `area_px` to NULL, which empties the outdated layer.
    """
    conditions = [
        f"{column} = {quote_sql_literal(rows[0][column])}"
        for column in ("wall", "survey", "earlier")
    ]
    subset = " AND ".join([*conditions, "change != 'unchanged'", "area_px NOTNULL"])
    layer = open_layer(catalog, "changes", subset)
    labels = {row["change"]: row["change_name"] for row in rows if row["change"] != "unchanged"}
    categories = [
        QgsRendererCategory(change, create_change_symbol(change), label)
        for change, label in labels.items()
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer("change", categories))
    layer.setName(tr("Change since {}").format(rows[0]["earlier"]))
    layer.setReadOnly(True)
    return layer
