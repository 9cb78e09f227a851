"""An ONNX inpainting model and its metadata."""

import hashlib
import json
from pathlib import Path

import numpy as np

from mural_core.base.constants import MODELS_DIRECTORY
from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.inference.sessions import (
    Inputs,
    SessionRunner,
    create_session,
    generate_test_image,
    iter_gpu_sessions,
)

BUNDLED_MODEL_PATH = MODELS_DIRECTORY / "aot-gan.onnx"
METADATA_KEY = "mural_restoration"
SIZE_MULTIPLE_PX = 32


class InpaintingModel:
    """A loaded model. `inpaint` is thread-safe, and uses one core in each calling thread.

    Attributes:
        metadata: The JSON object under `METADATA_KEY`.
        tile_px: The width and height of a tile.
        overlap_px: The overlap of adjacent tiles, and the context that is kept around a hole.
        max_depth_px: The largest distance from intact pixels at which the network is reliable.
            Deeper pixels are inpainted coarse to fine.

    Raises:
        MuralError: `path` is not a restoration model.
    """

    def __init__(self, path: Path = BUNDLED_MODEL_PATH) -> None:
        content = path.read_bytes()
        try:
            self._session = create_session(content)
            properties = self._session.get_modelmeta().custom_metadata_map
            self.metadata = json.loads(properties[METADATA_KEY])
            self.tile_px = int(self.metadata["tile_px"])
            self.overlap_px = int(self.metadata["overlap_px"])
            self.max_depth_px = int(self.metadata["reach_px"])
            self.name = f"{self.metadata['name']} ({path.name})"
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base class
            raise MuralError(
                "invalid_restoration_model",
                localize("{path} is not a restoration model.", path=path),
                option_hint=localize("Set --model to a file from mural-train restoration."),
            ) from error
        self.checksum = hashlib.sha256(content).hexdigest()
        self._has_fixed_input_size = isinstance(self._session.get_inputs()[0].shape[-1], int)
        gpu_sessions = iter_gpu_sessions(content)
        self._runner = SessionRunner(self._session, gpu_sessions, self._create_test_inputs)

    def _create_test_inputs(self) -> Inputs:
        rgb = generate_test_image(self.tile_px, self.tile_px).transpose(2, 0, 1)[None]
        hole_mask = rgb[:, :1] > 200
        return {"picture": rgb / np.float32(127.5) - 1, "holes": hole_mask.astype(np.float32)}

    def _get_context_slices(self, hole_mask: np.ndarray) -> tuple[slice, ...]:
        """Return the holes' bounding box plus context, aligned to the network's stride."""
        hole_indices = (np.flatnonzero(hole_mask.any(axis)) for axis in (1, 0))
        margin_px = self.tile_px if self._has_fixed_input_size else self.overlap_px
        return tuple(
            slice(
                max(indices[0] - margin_px, 0) // SIZE_MULTIPLE_PX * SIZE_MULTIPLE_PX,
                indices[-1] + margin_px,
            )
            for indices in hole_indices
        )

    def inpaint(
        self, rgb: np.ndarray, intact_mask: np.ndarray, hole_mask: np.ndarray
    ) -> np.ndarray:
        """Inpaint one tile.

        Args:
            rgb: (H, W, 3) uint8, at most `tile_px` on a side.
            intact_mask: (H, W), the pixels that the network may read.
            hole_mask: (H, W), with at least one pixel set.

        Returns:
            `rgb` as float32, with every pixel outside `intact_mask` replaced near the holes.
        """
        context = self._get_context_slices(hole_mask)
        unknown_mask = ~intact_mask[context]
        height, width = unknown_mask.shape
        input_shape = [
            self.tile_px if self._has_fixed_input_size else size + -size % SIZE_MULTIPLE_PX
            for size in (height, width)
        ]
        image_input = np.zeros((3, *input_shape), np.float32)
        mask_input = np.ones((1, *input_shape), np.float32)
        image_input[:, :height, :width] = rgb[context].transpose(2, 0, 1) / np.float32(127.5) - 1
        mask_input[0, :height, :width] = unknown_mask
        inputs = {"picture": image_input[None], "holes": mask_input[None]}
        (output,) = self._runner.run(inputs)
        result, rows, columns = rgb.astype(np.float32), *np.nonzero(unknown_mask)
        predicted = (output[0][:, rows, columns].T + 1) * 127.5
        result[context][rows, columns] = np.clip(predicted, 0, 255)
        return result
