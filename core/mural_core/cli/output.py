"""Command output: text for a terminal, or JSON lines for the plugin."""

import io
import json
import logging
import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from mural_core.base.errors import Diagnostic, MuralError
from mural_core.base.i18n import LocalizedText, join_texts, localize
from mural_core.base.progress import ProgressCallback
from mural_core.base.table_format import Row, TextTable, format_csv, format_json

_NEWLINE = LocalizedText.from_names("\n", "\n")


def _emit_event(event: str, /, **fields: Any) -> bool:
    """Print a JSON event if --json-lines is set, and return whether it is."""
    is_enabled = bool(click.get_current_context().find_root().params.get("json_lines"))
    if is_enabled:
        click.echo(json.dumps({"event": event} | fields))
    return is_enabled


def _render_text(text: LocalizedText | str) -> str:
    return text if isinstance(text, str) else text.render()


def join_lines(lines: Sequence[LocalizedText | str]) -> LocalizedText:
    return join_texts(lines, _NEWLINE)


def format_counts(counts: Mapping[str, int]) -> str:
    """Return counts by class key as text, such as "2 crack, 1 falloff"."""
    return ", ".join(f"{count} {class_key}" for class_key, count in counts.items())


def _is_stdout_an_empty_file() -> bool:
    try:
        status = os.fstat(sys.stdout.fileno())
    except (OSError, ValueError):  # a stream without a file descriptor
        return False
    return stat.S_ISREG(status.st_mode) and not status.st_size


def print_result(text: LocalizedText | str, /, **fields: Any) -> None:
    """Print `text`, or a `result` event that holds `text` and the JSON-serializable `fields`."""
    rendered = _render_text(text)
    if not _emit_event("result", text=rendered, **fields):
        click.echo(rendered)


def print_rows(
    output_format: str, columns: Sequence[str], rows: list[Row], table: TextTable, **fields: Any
) -> None:
    """Print `columns` of `rows` as CSV, `rows` as JSON, or `table`, according to --format."""
    if output_format == "csv":
        text = format_csv(columns, rows)
    elif output_format == "json":
        text = format_json(rows)
    else:
        text = str(table)
    if _emit_event("result", text=text, rows=rows, table=table.to_dict(), **fields):
        return
    # Excel needs a byte order mark to detect UTF-8. The reader of a pipe does not expect one.
    needs_mark = output_format == "csv" and not text.isascii() and _is_stdout_an_empty_file()
    click.echo(f"\ufeff{text}" if needs_mark else text)


def _describe_os_error(error: OSError) -> Diagnostic:
    if error.filename:
        text = localize(
            "Cannot access {path}: {reason}.", path=error.filename, reason=error.strerror
        )
    else:
        text = localize("Input/output error: {reason}", reason=str(error))
    return Diagnostic("os_error", text)


def print_error(
    error: MuralError | OSError | Diagnostic, location: LocalizedText | str | None = None
) -> None:
    """Print an error as one line, after the `location` of the input that caused it."""
    if isinstance(error, MuralError):
        diagnostic = error.diagnostic
    else:
        diagnostic = _describe_os_error(error) if isinstance(error, OSError) else error
    if location:
        text = join_texts([location, diagnostic.text], LocalizedText.from_names(": ", "："))
        diagnostic = Diagnostic(diagnostic.code, text, diagnostic.option_hint)
    fields = diagnostic.to_event_fields()
    if not _emit_event("error", **fields):
        click.echo(localize("Error: {message}", message=fields["message"]).render(), err=True)


@contextmanager
def show_progress(label: LocalizedText | str) -> Iterator[ProgressCallback]:
    """Yield a callback that emits `progress` events and, on a terminal, updates a progress bar."""
    from tqdm import tqdm

    with tqdm(desc=_render_text(label), unit="tile", leave=False, disable=None) as bar:

        def update_progress(completed_count: int, total_count: int) -> None:
            _emit_event("progress", done=completed_count, total=total_count)
            bar.total = total_count
            bar.update(completed_count - bar.n)

        yield update_progress


class _NoteHandler(logging.Handler):
    """Prints the engine's log records as notes."""

    def emit(self, record: logging.LogRecord) -> None:
        diagnostic = getattr(record, "diagnostic", None)
        if diagnostic is None:  # logged without `log_note`, so it has no code or translation
            message = record.getMessage()
            diagnostic = Diagnostic("log_message", LocalizedText.from_names(message, message))
        fields = diagnostic.to_event_fields()
        if not _emit_event("note", **fields):
            click.echo(fields["message"], err=True)


class ErrorReportingGroup(click.Group):
    """A command group that reports a user error as one line, never as a traceback."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        """Run the command with unexpanded arguments. `path_arguments` expands only paths."""
        options["windows_expand_args"] = False
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")
        engine_logger, note_handler = logging.getLogger("mural_core"), _NoteHandler()
        engine_logger.addHandler(note_handler)
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            text = localize("Invalid arguments: {reason}", reason=error.format_message())
            hint = localize("See {command} --help.", command=(error.ctx or ctx).command_path)
            print_error(Diagnostic("usage_error", text, hint))
            ctx.exit(2)
        except BrokenPipeError:
            raise  # click exits quietly when the reader of a pipe has closed it
        except (MuralError, OSError) as error:
            print_error(error)
            ctx.exit(1)
        finally:
            engine_logger.removeHandler(note_handler)
