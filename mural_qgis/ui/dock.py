"""The survey dock: catalog and wall selectors, one tab per survey step, and the quantities."""

from __future__ import annotations

from qgis.gui import QgsDockWidget
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QFrame,
    QMenu,
    QScrollArea,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..base.resources import TITLE, tr
from ..base.survey_ref import SurveyRef
from ..engine.client import find_engine
from ..session.plugin_context import PluginContext
from ..session.survey_session import get_last_catalog
from ..session.totals_model import TotalsModel
from .actions.cave import CaveActions
from .actions.editing import EditingActions
from .actions.wall import WallActions
from .panels.draw import DrawPanel
from .panels.quantities import QuantitiesPanel
from .panels.review import ReviewPanel
from .panels.survey import SurveyPanel
from .shortcuts import ShortcutFilter
from .widgets import (
    SURVEY_DOCK_NAME,
    NoticeBanner,
    create_action,
    create_button,
    create_combo_box,
    create_label,
    create_row,
    set_combo_items,
)

CAVE_MENU_SECTIONS = (
    ("new", "open", "close"),
    ("rename", "remove"),
    ("classes", "pack", "relink", "clean"),
)


class SurveyDock(QgsDockWidget):
    """The survey dock. `named_actions` holds the action of each button and menu item."""

    def __init__(self, context: PluginContext) -> None:
        super().__init__(TITLE)
        self.setObjectName(SURVEY_DOCK_NAME)
        self._context, self._session = context, context.session
        self._canvas, self._review = context.iface.mapCanvas(), context.damage_review
        self.totals = TotalsModel(self._session)
        self.editing_actions = EditingActions(context)
        self.cave_actions = CaveActions(context)
        self.wall_actions = WallActions(context, self.editing_actions)
        self.named_actions = {
            **self.cave_actions.actions,
            **self.wall_actions.actions,
            **self.editing_actions.actions,
            "reopen": create_action(self, "", self._reopen_last_catalog),
            "undo": create_action(self, tr("Undo"), self._review.undo, "mActionUndo"),
        }
        self.engine_banner = NoticeBanner(tr("Set up…"), context.engineSetupRequested.emit)
        self.wall_banner = NoticeBanner(tr("Add wall…"), self.named_actions["add"].trigger)
        self.mosaic_banner = NoticeBanner(tr("Find…"), self.named_actions["relink"].trigger)
        self._start_page, self._header = self._create_start_page(), self._create_header()
        self.tabs = self._create_tabs()
        self.quantities_panel = QuantitiesPanel(self._session, self.totals)
        self._build_layout()
        self._shortcut_filter = ShortcutFilter(self._canvas, self.review_panel.find_key_handler)
        # A focused combo box would take a review key as the initial of an item.
        combo_boxes = (self.review_panel.order_combo, self.review_panel.class_combo)
        for widget in (self._canvas, self, *combo_boxes):
            widget.installEventFilter(self._shortcut_filter)
        self._session.changed.connect(self.sync_state)
        self.cave_actions.wallAdded.connect(lambda: self.show_panel(self.survey_panel))
        self.cave_actions.detectionFinished.connect(self._show_review_unless_drawing)
        self.wall_actions.detectionFinished.connect(self._show_review_unless_drawing)
        self.sync_state()

    def _create_start_page(self) -> QWidget:
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 0, 0, 0)
        text = tr(
            "Each cave has one catalog file, which stores the findings of every wall and survey."
        )
        layout.addWidget(create_label(text))
        layout.addLayout(create_row(self.named_actions["new"], self.named_actions["open"]))
        self._reopen_button = create_button(self.named_actions["reopen"])
        layout.addWidget(self._reopen_button)
        layout.addWidget(create_button(self.named_actions["demo"]))
        return page

    def _create_cave_menu_button(self) -> QToolButton:
        menu, button = QMenu(self), QToolButton()
        for names in CAVE_MENU_SECTIONS:
            menu.addActions([self.named_actions[name] for name in names])
            menu.addSeparator()
        button.setText(tr("Cave"))
        button.setMenu(menu)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        return button

    def _create_header(self) -> QWidget:
        self.title_label = create_label()
        self.title_label.setStyleSheet("font-weight: bold")
        self.wall_combo, self.survey_combo = create_combo_box(), create_combo_box()
        self.survey_combo.setMinimumContentsLength(9)
        self.wall_combo.setToolTip(tr("Wall"))
        self.survey_combo.setToolTip(tr("Survey"))
        self.wall_combo.activated.connect(lambda: self._show_selected_wall())
        self.survey_combo.activated.connect(
            lambda: self._show_selected_wall(self.survey_combo.currentData())
        )
        title_row = create_row(self.title_label)
        title_row.addWidget(self._create_cave_menu_button())
        selector_row = create_row(self.wall_combo, self.survey_combo, self.named_actions["add"])
        selector_row.setContentsMargins(0, 0, 0, 0)
        self._survey_selector, header = QWidget(), QWidget()
        self._survey_selector.setLayout(selector_row)
        layout = QVBoxLayout(header)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(title_row)
        layout.addWidget(self._survey_selector)
        return header

    def _create_tabs(self) -> QTabWidget:
        self.survey_panel = SurveyPanel(self._context, self.editing_actions, self.wall_actions)
        self.review_panel = ReviewPanel(self._context)
        self.draw_panel = DrawPanel(self._session, self.editing_actions, self.named_actions)
        tabs = QTabWidget()
        tabs.addTab(self.survey_panel, tr("Prepare and detect"))
        tabs.addTab(self.review_panel, tr("Review"))
        tabs.addTab(self.draw_panel, tr("Draw"))
        tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        tabs.currentChanged.connect(self._handle_tab_changed)
        self.survey_panel.heightChanged.connect(
            lambda: tabs.setMinimumHeight(tabs.minimumSizeHint().height())
        )
        return tabs

    def _build_layout(self) -> None:
        page, scroll_area = QWidget(), QScrollArea()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.setSpacing(4)
        for widget in (
            self.engine_banner,
            self._start_page,
            self._header,
            self.wall_banner,
            self.mosaic_banner,
            self.tabs,
        ):
            layout.addWidget(widget)
        layout.addWidget(self.quantities_panel, 100)
        layout.addStretch(1)
        scroll_area.setWidget(page)
        scroll_area.setWidgetResizable(True)
        scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        width = max(widget.minimumSizeHint().width() for widget in (self.tabs, self._header))
        scroll_area.setMinimumWidth(width + scroll_area.verticalScrollBar().sizeHint().width() + 8)
        self.setWidget(scroll_area)

    def show_panel(self, panel: QWidget) -> None:
        self.setUserVisible(True)
        self.tabs.setCurrentWidget(panel)

    def _show_review_unless_drawing(self) -> None:
        if self.tabs.currentWidget() is not self.draw_panel:  # a shape may be unfinished
            self.show_panel(self.review_panel)

    def _handle_tab_changed(self) -> None:
        if self.tabs.currentWidget() is self.survey_panel:
            self._review.clear_current()
        else:
            self._context.close_preview()
        if self.tabs.currentWidget() is not self.draw_panel:
            self.editing_actions.deactivate_tool()
        self._canvas.setFocus()

    def _show_selected_wall(self, date: str = "") -> None:
        assert self._session.catalog
        wall = self.wall_combo.currentData()
        self._session.show_survey(SurveyRef(self._session.catalog.path, wall, date))
        self._canvas.setFocus()

    def _reopen_last_catalog(self) -> None:
        if path := get_last_catalog():
            self._session.show_survey(SurveyRef(path))

    def sync_state(self) -> None:
        """Update the widgets for the catalog, the survey and the engine's availability."""
        catalog, survey = self._session.catalog, self._session.survey
        self._update_banners()
        self._start_page.setVisible(not catalog)
        self._header.setVisible(bool(catalog))
        for widget in (self._survey_selector, self.tabs, self.quantities_panel):
            widget.setVisible(bool(survey))
        for name in ("rename", "remove", "relink", "clean"):
            self.named_actions[name].setEnabled(bool(survey))
        last_catalog = get_last_catalog()
        self._reopen_button.setVisible(bool(last_catalog))
        if last_catalog:
            self.named_actions["reopen"].setIconText(tr("Reopen {}").format(last_catalog.name))
        if not catalog:
            return
        contents = catalog.contents
        self.title_label.setText(" ".join(filter(None, (contents.site_name, contents.cave))))
        self.title_label.setToolTip(str(catalog.path))
        if survey:
            walls = [other.wall for other in contents.surveys]
            dates = [other.survey for other in contents.surveys[::-1] if other.wall == survey.wall]
            set_combo_items(self.wall_combo, dict(zip(walls, walls)), survey.wall)
            set_combo_items(self.survey_combo, dict(zip(dates, dates)), survey.survey)

    def _update_banners(self) -> None:
        catalog, survey = self._session.catalog, self._session.survey
        self.engine_banner.set_message("" if find_engine() else tr("The engine is not set up yet."))
        self.wall_banner.set_message(
            tr("Add the mosaic of the cave's first wall.") if catalog and not survey else ""
        )
        if survey and survey.is_mosaic_missing:
            self.mosaic_banner.set_message(tr("{} is missing.").format(survey.mosaic.name))
        else:
            self.mosaic_banner.set_message("")

    def unload(self) -> None:
        self.totals.close()
        self.editing_actions.unload()
        self._context.iface.removeDockWidget(self)
        for qt_object in (
            *self.cave_actions.dialogs,
            *self.wall_actions.dialogs,
            self,
            self._shortcut_filter,
            self.totals,
            self.wall_actions,
            self.cave_actions,
            self.editing_actions,
        ):
            sip.delete(qt_object)
