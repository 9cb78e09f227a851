"""Running a `TableAlgorithm` for a view that shows only its latest result."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..base.tasks import AlgorithmTask, TaskResult
from ..session.task_runner import TaskRunner

Row = dict[str, Any]


@dataclass(frozen=True)
class TableOutput:
    """The outputs of a `TableAlgorithm`. The engine formats every number, the plugin none.

    Attributes:
        rows: The raw values, by column name.
        columns: The names of the columns to display.
        cells: For each row, the formatted text of `columns`.
        alignments: "left" or "right" for each of `columns`.
        table_notes: The engine's notes on the table itself.
        task_notes: The notes that the engine logged while it ran.
    """

    rows: list[Row] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    cells: list[list[str]] = field(default_factory=list)
    alignments: list[str] = field(default_factory=list)
    table_notes: list[str] = field(default_factory=list)
    task_notes: list[str] = field(default_factory=list)
    error: str = ""

    @classmethod
    def from_task_result(cls, result: TaskResult) -> TableOutput:
        if "TABLE" not in result.outputs:  # the task failed or was cancelled
            return cls(task_notes=result.notes, error=result.error)
        table = json.loads(result.outputs["TABLE"])
        return cls(
            rows=json.loads(result.outputs["ROWS"]),
            columns=table["columns"],
            cells=table["cells"],
            alignments=table["sides"],
            table_notes=table["notes"],
            task_notes=result.notes,
        )

    def format_messages(self) -> str:
        """Return the error and all the notes, one per line."""
        return "\n".join(filter(None, [self.error, *self.table_notes, *self.task_notes]))


class TableQuery:
    """Runs one algorithm at a time. Starting another discards the result of the previous one."""

    def __init__(self, tasks: TaskRunner, on_result: Callable[[TableOutput], None]) -> None:
        self._tasks, self._on_result = tasks, on_result
        self._task: AlgorithmTask | None = None

    def start(self, algorithm_id: str, parameters: dict[str, Any]) -> None:
        def deliver_result(result: TaskResult) -> None:
            if task is self._task:
                self._task = None
                self._on_result(TableOutput.from_task_result(result))

        self.discard()
        task = self._task = self._tasks.start(algorithm_id, parameters, deliver_result)

    def cancel(self) -> None:
        """Cancel the running algorithm. `on_result` then receives an empty result."""
        if self._task:
            self._task.cancel()

    def discard(self) -> None:
        """Cancel the running algorithm without calling `on_result`."""
        self.cancel()
        self._task = None
