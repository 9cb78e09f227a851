"""Tiled ONNX inference: from a mosaic and a model to findings in pixel coordinates."""
