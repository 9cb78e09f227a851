"""A reconstruction on the map: its raster, the outline of its mask, and a warning banner."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsContrastEnhancement,
    QgsLayerTreeLayer,
    QgsLineSymbol,
    QgsProject,
    QgsRasterContourRenderer,
    QgsRasterLayer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QLabel

from ...base.resources import tr
from ...layers.survey_layers import ROLE_PROPERTY
from ...session.context_protocol import ExtensionContext

# The property and its two values are saved in QGIS projects.
KIND_PROPERTY, IMAGE_KIND, OUTLINE_KIND = "mural/restoration", "picture", "outline"
FINDING_ROLES = ("damage", "crack_lines")
HIGHLIGHT_COLOUR = "#e000b4"
CONTOUR_LEVEL = 128  # midway between the mask's values, 0 and 255


def _find_layers(*kinds: str) -> list[QgsRasterLayer]:
    layers = QgsProject.instance().mapLayers().values()
    return [layer for layer in layers if layer.customProperty(KIND_PROPERTY) in kinds]


def _find_tree_node(layer: QgsRasterLayer) -> QgsLayerTreeLayer:
    return QgsProject.instance().layerTreeRoot().findLayer(layer)


def _create_outline_layer(mask_path: str) -> QgsRasterLayer:
    """Contour the mask, and not the findings, so that exactly the filled pixels are outlined."""
    layer = QgsRasterLayer(mask_path, tr("Outline of the filled area"))
    renderer = QgsRasterContourRenderer(layer.dataProvider())
    renderer.setContourInterval(CONTOUR_LEVEL)
    renderer.setDownscale(1)
    symbol = QgsLineSymbol.createSimple({"color": HIGHLIGHT_COLOUR, "width": "0.25"})
    renderer.setContourSymbol(symbol)
    layer.setRenderer(renderer)
    return layer


class ReconstructionDisplay:
    """Holds no reference to its layers, since the user or the session may remove them."""

    def __init__(self, canvas: Any, context: ExtensionContext) -> None:
        self._canvas, self._context = canvas, context
        # The finding layers that were hidden for the reconstruction. None while it is not visible.
        self._hidden_layer_ids: list[str] | None = None
        self.banner = QLabel(tr("Virtual reconstruction: not evidence"), canvas)
        self.banner.setStyleSheet(f"background: {HIGHLIGHT_COLOUR}; color: white; padding: 4px 8px")
        self.banner.move(8, 56)  # below the message bar
        self.banner.adjustSize()
        # Queued: the canvas ignores a change of layers made while it emits `layersChanged`.
        canvas.layersChanged.connect(self._sync_with_canvas, Qt.ConnectionType.QueuedConnection)
        self._sync_with_canvas()

    def unload(self) -> None:
        self._canvas.layersChanged.disconnect(self._sync_with_canvas)
        self._set_active(False)
        sip.delete(self.banner)

    def _sync_with_canvas(self) -> None:
        self._set_active(any(layer in self._canvas.layers() for layer in _find_layers(IMAGE_KIND)))

    def _set_active(self, is_active: bool) -> None:
        """Show the banner and hide the findings, whose symbols cover the fills, or the reverse."""
        self.banner.setVisible(is_active)
        if is_active == (self._hidden_layer_ids is not None):
            return
        layer_ids = self._hidden_layer_ids or []
        if is_active:
            layer_ids = [
                layer.id()
                for layer in self._canvas.layers()
                if layer.customProperty(ROLE_PROPERTY) in FINDING_ROLES
            ]
        self._hidden_layer_ids = layer_ids if is_active else None
        for node in QgsProject.instance().layerTreeRoot().findLayers():
            if node.layerId() in layer_ids:
                node.setItemVisibilityChecked(not is_active)

    def remove_layers(self) -> None:
        layers = _find_layers(IMAGE_KIND, OUTLINE_KIND)
        QgsProject.instance().removeMapLayers([layer.id() for layer in layers])

    def show_restoration(self, restoration: dict[str, Any], is_preview: bool) -> None:
        """Show one item of the engine's `restorations`, replacing any other reconstruction."""
        self.remove_layers()
        name = (
            tr("Virtual reconstruction (preview)") if is_preview else tr("Virtual reconstruction")
        )
        image_layer = QgsRasterLayer(restoration["placed"], name)
        self._copy_mosaic_renderer(image_layer)
        # Each is inserted directly above the mosaic, so the first ends up on top.
        for kind, layer in (
            (OUTLINE_KIND, _create_outline_layer(restoration["placed_mask"])),
            (IMAGE_KIND, image_layer),
        ):
            layer.setCustomProperty(KIND_PROPERTY, kind)
            self._context.add_layer(layer)
            _find_tree_node(layer).setExpanded(False)

    def _copy_mosaic_renderer(self, image_layer: QgsRasterLayer) -> None:
        """With its own contrast stretch, toggling would change every pixel, not only the fills."""
        mosaic_layer = self._context.get_mosaic_layer()
        if mosaic_layer is not None and mosaic_layer.bandCount() == image_layer.bandCount():
            image_layer.setRenderer(mosaic_layer.renderer().clone())
        else:
            image_layer.setContrastEnhancement(
                QgsContrastEnhancement.ContrastEnhancementAlgorithm.NoEnhancement
            )

    def toggle_visibility(self) -> bool:
        """Switch between the original and the reconstruction. Return False if none is loaded."""
        nodes = [_find_tree_node(layer) for layer in _find_layers(IMAGE_KIND)]
        for node in nodes:
            node.setItemVisibilityChecked(not node.itemVisibilityChecked())
        return bool(nodes)
