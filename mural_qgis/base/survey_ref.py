"""The identifier of a catalog, a wall or a survey."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class SurveyRef:
    """A catalog path and, optionally, a wall name and an ISO survey date."""

    catalog: Path
    wall: str = ""
    survey: str = ""

    @classmethod
    def from_result(cls, result: dict[str, Any]) -> SurveyRef:
        """Return the survey that an engine result names."""
        return cls(Path(result["catalog"]), result["wall"], result["survey"])

    def to_parameters(self) -> dict[str, Any]:
        """Return the Processing parameters that select this survey."""
        return {"CATALOG": str(self.catalog), "WALL": self.wall, "SURVEY": self.survey}
