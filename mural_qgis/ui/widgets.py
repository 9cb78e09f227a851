"""Widget factories that panels and dialogs share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import QgsApplication, QgsSymbolLayerUtils
from qgis.PyQt.QtCore import QObject, QSize, Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import (
    QAction,
    QComboBox,
    QDockWidget,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from ..base.resources import TITLE
from ..catalog.reader import ClassRecord
from ..layers.symbols import create_finding_symbol

SURVEY_DOCK_NAME = "MuralSurveyDock"


def create_action(
    parent: QObject, text: str, callback: Callable[[], Any], theme_icon: str = "", tooltip: str = ""
) -> QAction:
    """Return an action that calls `callback` with no arguments. `theme_icon` is from QGIS."""
    action = QAction(text, parent)
    if theme_icon:
        action.setIcon(QgsApplication.getThemeIcon(f"/{theme_icon}.svg"))
    action.setIconText(text)  # otherwise a button drops the ellipsis that indicates a dialog
    action.setToolTip(tooltip or text)
    action.triggered.connect(lambda: callback())
    return action


def create_button(action: QAction) -> QToolButton:
    """Return a button that never takes the focus, so that review keys still reach the map."""
    button = QToolButton()
    button.setDefaultAction(action)
    if action.icon().isNull():
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    else:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return button


def create_row(*items: QWidget | QAction | str) -> QHBoxLayout:
    """Return a horizontal layout, with a button for each action and a label for each string."""
    layout = QHBoxLayout()
    layout.setSpacing(4)
    for item in items:
        if isinstance(item, str):
            layout.addWidget(QLabel(item))
        else:
            layout.addWidget(create_button(item) if isinstance(item, QAction) else item, 1)
    return layout


def create_label(text: str = "") -> QLabel:
    """Return a word-wrapping label that never parses a wall or class name as markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def create_combo_box() -> QComboBox:
    """Return a combo box whose width does not depend on its items."""
    combo_box = QComboBox()
    combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo_box.setMinimumContentsLength(6)
    return combo_box


def set_combo_items(combo_box: QComboBox, items: dict[Any, str], selected_key: Any) -> None:
    """Set `items`, which maps keys to labels, and the selection, without emitting signals."""
    combo_box.blockSignals(True)
    indices = range(combo_box.count())
    if items != {combo_box.itemData(index): combo_box.itemText(index) for index in indices}:
        combo_box.clear()
        for key, label in items.items():
            combo_box.addItem(label, key)
    combo_box.setCurrentIndex(max(combo_box.findData(selected_key), 0))
    combo_box.blockSignals(False)


def create_class_icon(record: ClassRecord) -> QIcon:
    symbol = create_finding_symbol(record, "accepted")
    return QgsSymbolLayerUtils.symbolPreviewIcon(symbol, QSize(32, 32))


def show_extension_dock(iface: Any, dock: Any) -> None:
    """Show `dock`, tabbed with the survey dock if that is visible and docked."""
    window = iface.mainWindow()
    survey_dock = window.findChild(QDockWidget, SURVEY_DOCK_NAME)
    if dock.isHidden() and not (survey_dock.isHidden() or survey_dock.isFloating()):
        window.tabifyDockWidget(survey_dock, dock)
    dock.setUserVisible(True)


def ask_confirmation(parent: QWidget, question: str, accept_text: str) -> bool:
    """Show a modal `question`, with Cancel as its default, and return whether it was accepted."""
    message_box = QMessageBox(QMessageBox.Icon.Question, TITLE, question, parent=parent)
    message_box.setTextFormat(Qt.TextFormat.PlainText)
    accept_button = message_box.addButton(accept_text, QMessageBox.ButtonRole.AcceptRole)
    message_box.setDefaultButton(message_box.addButton(QMessageBox.StandardButton.Cancel))
    message_box.exec()
    message_box.deleteLater()
    return message_box.clickedButton() is accept_button


class NoticeBanner(QFrame):
    """A highlighted message with a button that resolves it."""

    def __init__(self, button_text: str, callback: Callable[[], Any]) -> None:
        super().__init__()
        self.setObjectName("notice")
        self.setStyleSheet("#notice { background: rgba(255, 190, 0, 70); border-radius: 3px }")
        self.label, self.button = create_label(), QPushButton(button_text)
        self.button.clicked.connect(lambda: callback())
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 4, 4, 4)
        layout.addWidget(self.label, 1)
        layout.addWidget(self.button)

    def set_message(self, text: str) -> None:
        """Show `text`, or hide the banner if `text` is empty."""
        self.label.setText(text)
        self.setVisible(bool(text))
