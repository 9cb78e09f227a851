"""The files that hold a raster's pixels, and a fingerprint of their content."""

import hashlib
import warnings
from contextlib import suppress
from pathlib import Path

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

SAMPLE_COUNT, MIN_SAMPLES_PER_SOURCE, SAMPLE_BYTES = 256, 4, 2**16
# In the fingerprint of a VRT, separates the digest of its XML from that of its sources.
SOURCES_SEPARATOR = "-"


def list_vrt_sources(vrt_path: Path) -> list[Path]:
    """Return the resolved paths of the files that a VRT reads, including through nested VRTs."""
    paths = [vrt_path.resolve()]
    visited = set(paths)
    for path in paths:  # grows during the iteration
        if path is paths[0] or path.suffix.lower() == ".vrt":
            new_paths = [source for source in _list_direct_sources(path) if source not in visited]
            paths += new_paths
            visited.update(new_paths)
    return paths[1:]


def _list_direct_sources(vrt_path: Path) -> list[Path]:
    with (
        suppress(RasterioError, UnicodeError),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.open(vrt_path, driver="VRT") as dataset,
    ):
        paths = (Path(name).resolve() for name in dataset.files)
        sidecar_prefix = f"{vrt_path.name}."  # overviews and statistics, which a GIS may add
        return [
            path for path in paths if path.is_file() and not path.name.startswith(sidecar_prefix)
        ]
    return []


def compute_file_fingerprint(path: Path, is_vrt: bool) -> str:
    """Return a digest of the size and sampled bytes of a file, and of a VRT's sources."""
    fingerprint = _compute_sampled_digest(path, SAMPLE_COUNT)
    if not (is_vrt and (sources := list_vrt_sources(path))):
        return fingerprint
    sample_count = max(SAMPLE_COUNT // len(sources), MIN_SAMPLES_PER_SOURCE)
    digests = "".join(_compute_sampled_digest(source, sample_count) for source in sources)
    return fingerprint + SOURCES_SEPARATOR + hashlib.sha256(digests.encode()).hexdigest()


def _compute_sampled_digest(path: Path, sample_count: int) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in range(0, size, max(size // sample_count, SAMPLE_BYTES)):
            file.seek(offset)
            digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()
