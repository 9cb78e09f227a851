"""The dock's table of quantities. The engine computes and formats every value."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import (
    QHeaderView,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...base.resources import tr
from ...session.survey_session import SurveySession
from ...session.totals_model import TotalsModel
from ..widgets import create_combo_box, create_label, create_row


def _get_column_labels(is_scaled: bool) -> dict[str, str]:
    if is_scaled:
        measurements = {"area_m2": tr("Area m²"), "length_m": tr("Length m")}
    else:
        measurements = {"area_px": tr("Area px"), "length_px": tr("Length px")}
    return {"name": tr("Class"), "count": tr("No."), **measurements, "percent": "%"}


def _format_summary(total_row: dict[str, Any], is_scaled: bool) -> str:
    templates = [tr("Not reviewed: {unreviewed}.")]
    if is_scaled:
        templates.append(tr("Accepted: {accepted_m2} m². Surveyed: {surveyed_m2} m²."))
    return " ".join([" ".join(templates).format(**total_row["written"]), total_row["note"]])


class QuantitiesPanel(QWidget):
    def __init__(self, session: SurveySession, totals: TotalsModel) -> None:
        super().__init__()
        self._session, self._totals = session, totals
        self.scope_combo, self.table = create_combo_box(), QTreeWidget()
        self._status_label, self._summary_label = create_label(), create_label()
        self.scope_combo.addItems([tr("This survey"), tr("Whole cave")])
        self.table.setRootIsDecorated(False)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.setMinimumHeight(5 * self.fontMetrics().lineSpacing())
        self.table.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.table.setColumnCount(5)
        header = self.table.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(create_row(tr("Quantities"), self.scope_combo, self._status_label))
        layout.addWidget(self.table, 1)
        layout.addWidget(self._summary_label)
        for signal in (self.scope_combo.currentIndexChanged, totals.changed, session.surveyChanged):
            signal.connect(self._sync_state)

    def _get_rows(self) -> list[dict[str, Any]]:
        """Return the rows in the selected scope: one per class, and the total last."""
        result, survey = self._totals.result, self._session.survey
        if not result or not survey:
            return []
        if self.scope_combo.currentIndex():
            return result["cave"]
        return [row for row in result["surveys"] if survey.key.items() <= row.items()]

    def _sync_state(self) -> None:
        rows, survey = self._get_rows(), self._session.survey
        self._status_label.setText(tr("Calculating…") if self._totals.is_stale else "")
        for widget in (self.table, self._summary_label):
            widget.setEnabled(not self._totals.is_stale)
        if rows:
            is_scaled = any(row["surveyed_m2"] for row in rows)
        else:
            is_scaled = bool(survey and survey.is_scaled)
        column_labels = _get_column_labels(is_scaled)
        self.table.clear()
        self.table.setHeaderLabels(list(column_labels.values()))
        for row in rows[-1:] + rows[:-1]:  # the total comes first, so it needs no scrolling
            self._add_row(row, list(column_labels))
        summary = _format_summary(rows[-1], is_scaled) if rows else self._totals.error
        self._summary_label.setText(summary)

    def _add_row(self, row: dict[str, Any], columns: list[str]) -> None:
        item = QTreeWidgetItem(self.table, [row["written"][column] for column in columns])
        font = item.font(0)
        font.setBold(row["class"] == "all")
        item.setToolTip(0, row["name"])
        if row["colour"]:
            item.setData(0, Qt.ItemDataRole.DecorationRole, QColor(row["colour"]))
        number_alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        for column_index in range(len(columns)):
            item.setFont(column_index, font)
            if column_index:
                item.setTextAlignment(column_index, number_alignment)
