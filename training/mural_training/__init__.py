"""Networks, losses, data sets and ONNX export for the models that Mural Survey bundles."""

import os

import mural_core  # noqa: F401  (disables ONNX Runtime's telemetry before it is imported)

# ultralytics reads these on import. They disable its analytics, network checks and pip installs.
os.environ["YOLO_OFFLINE"] = "true"
os.environ["YOLO_AUTOINSTALL"] = "false"
# If this is unset, ultralytics limits torch to one thread.
os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count() or 1))

DAMAGE_CLASSES = ("crack", "falloff")
CRACK, FALLOFF = range(len(DAMAGE_CLASSES))
# The engine's FILL_VALUE in [0, 1]. Its module imports rasterio, which the networks must not need.
PADDING_LEVEL = 114 / 255
