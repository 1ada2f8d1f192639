"""Show the library's log and progress on standard error. All text stays plain text."""

import logging
import re
import sys
from contextlib import suppress
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("gpufacade")

_SECONDS_BETWEEN_LINES = 10  # where there is no terminal, as in a log file
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """The text without the control characters by which a name could drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class Console(logging.Handler):
    """A handler of the library's log, for the length of a `with` block."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.failed = False
        self._bar: Progress | None = None
        self._started = self._shown = monotonic()

    def __enter__(self) -> Self:
        self._level = log.level
        log.setLevel(logging.INFO)
        log.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._end_bar()
        log.removeHandler(self)
        log.setLevel(self._level)

    def emit(self, record: logging.LogRecord) -> None:
        self.failed |= record.levelno >= logging.ERROR
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        self._say(level + record.getMessage())

    def progress(self, title: str, done: int, total: int) -> None:
        now = monotonic()
        if not done:
            self._started = self._shown = now
            self._start_bar(total)
        seconds = now - self._started
        rate = done / seconds if seconds else 0.0
        text = f"{title}: {done:,} of {total:,}"
        if done == total:
            self._end_bar()
            self._say(f"{text} in {seconds:.1f} s, {rate:,.1f} a second")
            return
        if rate:
            text += (
                f", {rate:,.1f} a second, {timedelta(seconds=round((total - done) / rate))} left"
            )
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, description=text)
        elif now - self._shown >= _SECONDS_BETWEEN_LINES:
            self._shown = now
            self._say(text)

    def _say(self, text: str) -> None:
        with suppress(OSError):  # nobody listens, which is no reason to stop working
            if bar := self._bar:
                bar.console.out(printable(text), highlight=False)
            else:
                sys.stderr.write(f"{printable(text)}\n")

    def _start_bar(self, total: int) -> None:
        self._end_bar()
        if sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(20),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._bar.add_task("", total=total)
            self._bar.start()

    def _end_bar(self) -> None:
        bar, self._bar = self._bar, None
        if bar:
            bar.stop()
