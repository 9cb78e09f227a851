"""Formatting the engine's errors and notes for a user who has no command line."""

from __future__ import annotations

from typing import Any

from ..base.resources import get_language, tr


def get_hints() -> dict[str, str]:
    """Return, by message code, the plugin's replacement for a hint about command-line options."""
    wall_and_date = tr("Select the wall and the survey date, or type a new wall's name.")
    pixel_size = tr("Enter a pixel size.")
    return {
        "wall_unscaled": tr("Use Set scale."),
        "possible_duplicate_wall": tr("Select that wall, or type a new wall's name."),
        "mosaic_overwritten": wall_and_date,
        "mosaic_in_other_survey": wall_and_date,
        "survey_has_other_mosaic": wall_and_date,
        "survey_exists": tr("Choose another date."),
        "pixel_size_required": pixel_size,
        "real_crs_in_wall_catalog": pixel_size,
        "units_without_geotransform": tr("Enter a pixel size, or set the scale later."),
        "surveyed_mosaic_missing": tr("Use Find missing mosaics."),
        "no_walls": tr("Use Add wall."),
        "no_motifs_in_caves": tr("Use Find motifs."),
    }


def format_event(event: dict[str, Any]) -> str:
    """Return the translated summary of an `error` or `note` event, and the plugin's hint."""
    # An engine that the user installed separately may be older, and send only `message`.
    summary = event.get("summary") or event["message"]
    hint = get_hints().get(event.get("code", ""))
    separator = "" if get_language() == "zh" else " "
    return f"{summary}{separator}{hint}" if hint else summary
