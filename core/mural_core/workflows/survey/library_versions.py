"""The versions of the libraries on which a run's findings depend."""

import json
import platform

import cv2
import numpy as np
import onnxruntime
import PIL
import pyproj
import rasterio
import shapely


def serialize_library_versions() -> str:
    """Return the JSON for the `library_versions` column of a run."""
    return json.dumps(
        {
            "python": platform.python_version(),
            "onnxruntime": onnxruntime.__version__,
            "numpy": np.__version__,
            "opencv": cv2.__version__,
            "pillow": PIL.__version__,
            "rasterio": rasterio.__version__,
            "gdal": rasterio.__gdal_version__,
            "shapely": shapely.__version__,
            "geos": shapely.geos_version_string,
            "pyproj": pyproj.__version__,
            "proj": pyproj.proj_version_str,
        }
    )
