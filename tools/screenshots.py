"""Capture the walk-through's screenshots in a real QGIS, on the synthetic demo cave.

python tools/screenshots.py OUTPUT_DIRECTORY [LANGUAGE]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.plugin.qgis_harness import create_profile, run_scenarios

MAX_SIZE_PX, WEBP_QUALITY = 1000, 78


def main(output_directory: Path, language: str = "en") -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as temporary_directory:
        data_directory = create_profile(Path(temporary_directory))
        script = Path(__file__).with_name("screenshot_steps.py")
        # QGIS shows a warning icon on layers under TMPDIR, so it must not contain the demo cave.
        (qgis_tmpdir := data_directory / "temporary").mkdir()
        failures = run_scenarios(data_directory, script, language, TMPDIR=str(qgis_tmpdir))
        for path in data_directory.glob("*.png"):
            image = Image.open(path).convert("RGB")
            image.thumbnail((MAX_SIZE_PX, MAX_SIZE_PX), Image.Resampling.LANCZOS)
            image.save(output_directory / f"{path.stem}.webp", quality=WEBP_QUALITY)
    sys.exit("".join(failures.values()) or None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
