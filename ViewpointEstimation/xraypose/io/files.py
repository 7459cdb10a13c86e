"""What every reader and writer shares: errors that name the file, and writes that are whole or absent."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from xraypose.errors import InputError

PathLike = str | os.PathLike[str]

SCRATCH_PREFIX = ".partial-"
TRUNCATED = "the file is truncated: it ends before its image does"


class FileError(InputError):
    """An `InputError` whose message begins with the file's name."""

    def __init__(self, path: PathLike, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{printable(self.path)}: {self.cause}"


def printable(name: PathLike) -> str:
    """A file name as one line of valid text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in os.fspath(name))


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Put `path` in front of any refusal, or any complaint of the file system, that names no file yet."""
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        raise FileError(path, str(error)) from error
    except OSError as error:
        raise FileError(path, (error.strerror or str(error)).lower()) from error


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Like `blaming`, around decoders: on a damaged file they raise errors of every kind.

    Their own words are not passed on, as they may quote a patient's details from the header.
    """
    with blaming(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            yield
        except InputError:
            raise
        except MemoryError as error:
            raise InputError("there is not enough memory to read it") from error
        except Exception as error:
            if isinstance(error, OSError) and error.strerror:
                raise
            raise InputError("the file is damaged or truncated") from error


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file, by which its format is known."""
    if path.is_dir():
        raise InputError("this is a folder, not a file")
    with path.open("rb") as file:
        start = file.read(count)
    if not start:
        raise InputError("the file is empty")
    return start


def identity(path: PathLike) -> tuple[int, int] | None:
    """Equal for all paths to one file, whatever their links and letter case; None if there is no file."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    # Some network drives number no files.
    return status.st_dev, status.st_ino or hash(Path(path).resolve())


def visible_files(folder: Path) -> Iterator[Path]:
    """In a folder and below it, folder by folder. Links are followed, to each folder once."""
    seen = {identity(folder)}
    for parent, folders, names in os.walk(folder, followlinks=True):
        fresh = []
        for name in sorted(folders):
            if not name.startswith((".", "__MACOSX")) and (key := identity(Path(parent, name))) not in seen:
                seen.add(key)
                fresh.append(name)
        folders[:] = fresh
        for name in sorted(names):
            if not name.startswith(".") and (path := Path(parent, name)).is_file():
                yield path


def check_not_input(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    kept = {identity(path) for path in inputs} - {None}
    for path in outputs:
        if identity(path) in kept:
            raise FileError(path, "this is an input, and is never overwritten; choose another name")


def check_folder(path: Path) -> None:
    """Refuse a folder that could not be made or written, before any work is spent."""
    with blaming(path):
        nearest = next((each for each in (path, *path.parents) if each.exists()), path)
        if nearest.is_file():
            raise FileError(nearest, "this is a file, not a folder")
        if not os.access(nearest, os.W_OK):
            raise InputError("this folder cannot be written")


def make_folder(path: Path) -> None:
    check_folder(path)
    with blaming(path):
        path.mkdir(parents=True, exist_ok=True)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch file beside `path`, with the same suffixes. It becomes `path` if the block succeeds."""
    target = Path(path)
    scratch = target.with_name(
        f"{SCRATCH_PREFIX}{uuid4().hex[:8]}{''.join(target.suffixes[-2:])[-12:].lower()}"
    )
    with blaming(path):
        scratch.touch()
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
