"""The dock's Review tab: the current finding, the review keys and the filter."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QAction,
    QCheckBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QMenu,
    QVBoxLayout,
    QWidget,
)

from ...base.resources import tr
from ...base.timers import create_single_shot_timer
from ...catalog.reader import get_class_name, get_class_names
from ...layers.attribute_form import get_reviewer, get_status_names, set_reviewer
from ...session.plugin_context import PluginContext
from ...session.review.queue import M2_PER_CM2, ProposalFilter, ReviewOrder
from ..shortcuts import focus_canvas
from ..widgets import (
    ask_confirmation,
    create_action,
    create_class_icon,
    create_combo_box,
    create_label,
    create_row,
    set_combo_items,
)

FILTER_DEBOUNCE_MS = 400
CLASS_SHORTCUT_COUNT = 9
REVIEW_ORDERS = (ReviewOrder.LARGEST_FIRST, ReviewOrder.MOST_UNCERTAIN_FIRST)


def _create_spin_box(maximum: float, step: float, zero_text: str = "") -> QDoubleSpinBox:
    spin_box = QDoubleSpinBox()
    spin_box.setMaximum(maximum)
    spin_box.setSingleStep(step)
    spin_box.setSpecialValueText(zero_text)
    spin_box.setMinimumWidth(70)
    return spin_box


class ReviewPanel(QWidget):
    def __init__(self, context: PluginContext) -> None:
        super().__init__()
        self._session, self._review = context.session, context.damage_review
        self._canvas = context.iface.mapCanvas()
        self._filter_timer = create_single_shot_timer(self, self.apply_filter, FILTER_DEBOUNCE_MS)
        self._status_label = create_label()
        self._status_label.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self._key_actions = self._create_key_actions()
        self.accept_all_action = create_action(self, "", partial(self._decide_all, "accepted"))
        self.reject_all_action = create_action(self, "", partial(self._decide_all, "rejected"))
        layout = QVBoxLayout(self)
        layout.setSpacing(4)
        layout.addWidget(self._status_label)
        for keys in ("ARC", "PNU", "FH"):
            layout.addLayout(create_row(*(self._key_actions[key] for key in keys)))
        layout.addLayout(self._create_filter_form())
        layout.addLayout(create_row(self.accept_all_action, self.reject_all_action))
        layout.addStretch()
        self._review.changed.connect(self._sync_state)
        self._session.changed.connect(self._sync_state)
        self._session.surveyChanged.connect(self._filter_timer.stop)
        self._sync_state()

    def _create_key_actions(self) -> dict[str, QAction]:
        review = self._review
        reclassify_tooltip = tr("Accept as another class. Or press 1–9")
        definitions = (
            ("A", tr("Accept"), partial(review.set_status, "accepted"), ""),
            ("R", tr("Reject"), partial(review.set_status, "rejected"), ""),
            ("C", tr("Reclassify"), self._show_class_menu, reclassify_tooltip),
            ("P", tr("Previous"), review.select_previous, ""),
            ("N", tr("Next"), review.select_next, ""),
            ("U", tr("Undo"), review.undo, tr("Undo the last decision or edit")),
            ("F", tr("Form"), review.open_form, tr("Condition, urgency, note and photo")),
            ("H", tr("Hide outlines"), review.highlight.toggle_outlines, ""),
        )
        return {
            key: create_action(
                self, f"{text} ({key})", partial(self._run_with_map_focus, callback), "", tooltip
            )
            for key, text, callback, tooltip in definitions
        }

    def _create_filter_form(self) -> QFormLayout:
        self.reviewer_edit = QLineEdit(get_reviewer())
        # Qt must not move the focus here when another widget is hidden: review keys are letters.
        self.reviewer_edit.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.reviewer_edit.editingFinished.connect(self._store_reviewer)
        self.order_combo, self.class_combo = create_combo_box(), create_combo_box()
        self.order_combo.addItems([tr("Largest first"), tr("Most uncertain first")])
        self.show_rejected_checkbox = QCheckBox(tr("Show rejected"))
        for signal in (
            self.order_combo.activated,
            self.class_combo.activated,
            self.show_rejected_checkbox.clicked,
        ):
            signal.connect(lambda: self._run_with_map_focus(self.apply_filter))
        # Keyed by the fields of `ProposalFilter`.
        self.limit_spin_boxes = spin_boxes = {
            "min_confidence": _create_spin_box(1, 0.05),
            "max_confidence": _create_spin_box(1, 0.05),
            "min_area": _create_spin_box(1e9, 1),
            "max_area": _create_spin_box(1e9, 1, tr("any")),
        }
        for spin_box in spin_boxes.values():
            spin_box.valueChanged.connect(self._schedule_filter)
        self._area_label = create_label()
        self._area_label.setWordWrap(False)
        form = QFormLayout()
        form.setVerticalSpacing(4)
        form.addRow(tr("Reviewer"), self.reviewer_edit)
        form.addRow(tr("Order"), self.order_combo)
        form.addRow(tr("Class"), create_row(self.class_combo, self.show_rejected_checkbox))
        form.addRow(
            tr("Confidence"),
            create_row(spin_boxes["min_confidence"], "–", spin_boxes["max_confidence"]),
        )
        form.addRow(
            self._area_label, create_row(spin_boxes["min_area"], "–", spin_boxes["max_area"])
        )
        return form

    def keyPressEvent(self, event: Any) -> None:
        """Leave a field on Enter or Escape, which the fields pass to their parent."""
        if event.key() == Qt.Key.Key_Escape:
            self.reviewer_edit.setText(get_reviewer())
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
            return
        focus_canvas(self._canvas)
        if self._filter_timer.isActive():
            self.apply_filter()

    def _store_reviewer(self) -> None:
        set_reviewer(self.reviewer_edit.text())
        self.reviewer_edit.setText(get_reviewer())

    def _run_with_map_focus(self, callback: Callable[[], Any]) -> None:
        focus_canvas(self._canvas)
        callback()

    def _schedule_filter(self) -> None:
        self._filter_timer.start()
        self._sync_state()

    def apply_filter(self) -> None:
        self._filter_timer.stop()
        limits = {name: spin_box.value() for name, spin_box in self.limit_spin_boxes.items()}
        proposal_filter = ProposalFilter(self.class_combo.currentData() or "", **limits)
        order = REVIEW_ORDERS[self.order_combo.currentIndex()]
        self._review.apply_filter(proposal_filter, order, self.show_rejected_checkbox.isChecked())

    def find_key_handler(self, key: str) -> Callable[[], Any] | None:
        """Return the current handler of `key`, for `ShortcutFilter`."""
        catalog = self._session.catalog
        if not catalog or self._review.layer is None:
            return None
        if key == "Ctrl+Z":  # autosave clears QGIS's own undo stack
            return self._review.undo if self._session.layers.is_survey_layer_active else None
        if not self.isVisible() or self.visibleRegion().isEmpty():
            return None
        if key in self._key_actions:
            return self._key_actions[key].trigger
        for number, record in enumerate(catalog.contents.classes[:CLASS_SHORTCUT_COUNT], 1):
            if key == str(number):
                return partial(self._review.set_status, "accepted", record["class"])
        return None

    def _show_class_menu(self) -> None:
        assert self._session.catalog
        menu = QMenu(self)
        for number, record in enumerate(self._session.catalog.contents.classes, 1):
            name = get_class_name(record).replace("&", "&&")
            text = f"&{number}  {name}" if number <= CLASS_SHORTCUT_COUNT else name
            reclassify = partial(self._review.set_status, "accepted", record["class"])
            action = create_action(menu, text, reclassify)
            action.setIcon(create_class_icon(record))
            menu.addAction(action)
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(self._canvas.mapToGlobal(self._canvas.rect().topLeft()))

    def _decide_all(self, status: str) -> None:
        fids = sorted(self._review.pending_fids)
        question, accept_text = {
            "accepted": (tr("Accept all {:,} proposals that the filter shows?"), tr("Accept")),
            "rejected": (tr("Reject all {:,} proposals that the filter shows?"), tr("Reject")),
        }[status]
        if ask_confirmation(self, question.format(len(fids)), accept_text):
            self._run_with_map_focus(partial(self._review.set_statuses, status, fids))

    def _sync_state(self) -> None:
        catalog, survey = self._session.catalog, self._session.survey
        class_names = get_class_names(catalog.contents.classes) if catalog else {}
        is_filter_pending = self._filter_timer.isActive()
        if not is_filter_pending:
            self._show_filter(class_names)
        self._area_label.setText(tr("Size, cm²") if survey and survey.is_scaled else tr("Size, px"))
        pending_count, target_fids = len(self._review.pending_fids), self._review.get_target_fids()
        for action, template in (
            (self.accept_all_action, tr("Accept all {:,}")),
            (self.reject_all_action, tr("Reject all {:,}")),
        ):
            action.setText(template.format(pending_count))
            action.setIconText(action.text())
            action.setEnabled(
                self._review.is_loaded and not is_filter_pending and pending_count > 0
            )
        for key in "ARCF":
            self._key_actions[key].setEnabled(bool(target_fids))
        for key in "PN":
            self._key_actions[key].setEnabled(pending_count > 0)
        lines = (self._describe_queue(), self._describe_targets(target_fids, class_names))
        self._status_label.setText("\n".join(lines))

    def _show_filter(self, class_names: dict[str, str]) -> None:
        proposal_filter = self._review.proposal_filter
        items = {"": tr("All classes"), **class_names}
        set_combo_items(self.class_combo, items, proposal_filter.class_key)
        self.show_rejected_checkbox.setChecked(self._review.show_rejected)
        for name, limit in (
            ("min_confidence", proposal_filter.min_confidence),
            ("max_confidence", proposal_filter.max_confidence),
            ("min_area", proposal_filter.min_area),
            ("max_area", proposal_filter.max_area),
        ):
            if (spin_box := self.limit_spin_boxes[name]).value() != limit:
                spin_box.blockSignals(True)
                spin_box.setValue(limit)
                spin_box.blockSignals(False)

    def _describe_queue(self) -> str:
        if not self._review.is_loaded:
            return "…"
        pending_count = len(self._review.pending_fids)
        if self._review.proposal_filter != ProposalFilter():
            return tr("Proposals that the filter shows: {:,}").format(pending_count)
        return tr("Unreviewed proposals: {:,}").format(pending_count)

    def _describe_targets(self, target_fids: list[int], class_names: dict[str, str]) -> str:
        review, row = self._review, self._review.current_row
        if not target_fids:
            return tr("Press N to start, or select findings.") if review.pending_fids else ""
        if target_fids != [review.current_fid] or not row:
            return tr("Selected: {:,}").format(len(target_fids))
        details = [class_names.get(row["class"], row["class"] or "?")]
        if row["area_m2"] is not None:
            details.append(f"{row['area_m2'] / M2_PER_CM2:,.2f} cm²")
        elif row["area_px"] is not None:
            details.append(f"{row['area_px']:,.0f} px")
        if row["confidence"] is not None:
            details.append(tr("confidence {:.2f}").format(row["confidence"]))
        if review.current_fid not in review.pending_fids:
            details.append(get_status_names()[row["status"]])
        return " · ".join(details)
