"""Path validation, relative paths and atomic file output."""

import errno
import glob
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize

MAX_PREFIX_LENGTH = 50  # in characters of up to 4 bytes; a file name has at most 255 bytes


def create_path_not_found_error(path: Path) -> MuralError:
    text = localize("{path} does not exist. Check the path.", path=path)
    return MuralError("path_not_found", text)


def check_path_encoding(path: Path) -> None:
    """Raise `MuralError` unless `path` is valid UTF-8, which GDAL and SQLite require.

    A file extracted from a zip archive that uses another code page may have an invalid name.
    """
    name = str(path.resolve())
    if (printable_name := name.encode(errors="replace").decode()) != name:
        raise MuralError(
            "invalid_path_encoding",
            localize("The path {path} is not valid UTF-8. Rename the file.", path=printable_name),
        )


def get_relative_path(directory: Path, target: Path) -> str:
    """Return `target` relative to `directory` in POSIX form, or absolute if on another drive."""
    directory, target = directory.resolve(), target.resolve()
    is_same_drive = directory.drive == target.drive
    return (Path(os.path.relpath(target, directory)) if is_same_drive else target).as_posix()


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `target` on success and is removed on failure.

    Raises:
        MuralError: The disk is full, or another program has `target` open.
        OSError: Any other failure. It names `target`, never the temporary path.
    """
    temporary_path = target.with_name(f"{_get_temporary_prefix(target)}{os.getpid()}.part")
    try:
        yield temporary_path
        _replace_file(temporary_path, target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            text = localize(
                "{path} cannot be written because the disk is full. Free some disk space.",
                path=target,
            )
            raise MuralError("disk_full", text) from error
        if error.filename == str(temporary_path) or error.errno == errno.EFBIG:
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def _get_temporary_prefix(target: Path) -> str:
    return f".{target.name[:MAX_PREFIX_LENGTH]}{zlib.crc32(os.fsencode(target.name)):08x}."


def _replace_file(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError as error:
        # Windows reports a file that is open as a permission error, and a network share as busy.
        if isinstance(error, PermissionError) or error.errno in (errno.EBUSY, errno.ETXTBSY):
            text = localize(
                "{path} cannot be replaced because it is open in another program, such as Excel, "
                "or is write-protected. Close it and retry.",
                path=target,
            )
            raise MuralError("output_in_use", text) from error
        raise


def remove_abandoned_files(target: Path) -> None:
    """Remove the temporary files that killed calls of `write_atomically` left for `target`."""
    prefix = _get_temporary_prefix(target)
    for path in target.parent.glob(f"{glob.escape(prefix)}*.part"):
        with suppress(OSError, ValueError):
            # On Windows, signal 0 is Ctrl+C, and a file that is being written cannot be deleted.
            if os.name == "nt" or not _is_process_alive(int(path.stem.removeprefix(prefix))):
                path.unlink()


def _is_process_alive(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True
