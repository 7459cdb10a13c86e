"""What the commands show in the terminal."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TextIO


def say(text: str, stream: TextIO | None = None) -> None:
    """Print a line without breaking a progress bar. The work goes on even if nobody reads it."""
    from tqdm import tqdm

    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    try:
        tqdm.write(text.encode(encoding, "backslashreplace").decode(encoding), stream)
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def complain(text: str) -> None:
    say(f"xraypose: {text}", sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """A progress callback that draws a bar, if there is a terminal to draw it on."""
    from tqdm import tqdm

    layout = "{desc:<24} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, bar_format=layout, disable=None, leave=False, miniters=0, dynamic_ncols=True) as bar:

        def show(done: float, step: str) -> None:
            bar.set_description_str(step, refresh=False)
            bar.update(min(done, 1.0) - bar.n)

        yield show


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Drop what ITK and its JPEG decoders print, even for sound files. Python's own messages still show."""
    original = sys.__stderr__
    if original is None or sys.stderr is not original:
        yield
        return
    from xraypose.io.quiet import native_errors_dropped

    with (
        os.fdopen(
            os.dup(2), "w", buffering=1, encoding=original.encoding, errors="backslashreplace"
        ) as terminal,
        native_errors_dropped(),
        redirect_stderr(terminal),
    ):
        yield
