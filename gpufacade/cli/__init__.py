"""The command line: parse, call the library, print. Heavy modules load inside the commands."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

from gpufacade.errors import GpuFacadeError

_INTERRUPTED = 130


def main() -> None:
    """Run as a process."""
    is_interrupted = False

    def interrupt(*_: object) -> None:
        """Unwind the run, so that it saves its finished work."""
        nonlocal is_interrupted
        is_interrupted = True
        raise KeyboardInterrupt

    def report_unraisable(details: "sys.UnraisableHookArgs") -> None:
        """Python prints and then drops what is raised in a callback, as imports have many."""
        if is_interrupted:
            _end_as_interrupted()
        sys.__unraisablehook__(details)

    # A service may start with either stream closed.
    sys.stdout, sys.stderr = (stream or io.StringIO() for stream in (sys.stdout, sys.stderr))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.unraisablehook = report_unraisable
    # Pillow's remarks on damaged EXIF name no photo, and such tags are passed over.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")
    try:
        _on_interrupt(interrupt)
        status = run(sys.argv[1:])
        _on_interrupt(_end_as_interrupted)
    except BaseException:
        # An import that is interrupted may fail with an error of any type.
        if not is_interrupted:
            raise
    if is_interrupted or status == _INTERRUPTED:
        _end_as_interrupted()
    try:
        sys.stdout.flush()
    except OSError:  # it was reported, and Python would report it again
        os._exit(status or 1)
    sys.exit(status)


def _on_interrupt(handler: Callable[..., None]) -> None:
    """Job schedulers stop a run by SIGTERM. A job in the background goes on ignoring Ctrl-C."""
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, handler)


def _end_as_interrupted(*_: object) -> None:
    _on_interrupt(lambda *_: None)
    with suppress(Exception):  # the stream may be closed, or in the middle of a write
        sys.stderr.write("\nInterrupted.\n")
    os._exit(_INTERRUPTED)  # a normal exit would wait for the photos that are under way


def _is_the_command() -> bool:
    """Whether this process was started as `gpufacade` or as `python -m gpufacade`."""
    if sys.argv[:1] == ["-m"]:  # as it stands while Python imports the module's package
        return sys.orig_argv[-len(sys.argv)] in ("gpufacade", "-mgpufacade")
    program = os.path.basename(sys.argv[0]) if sys.argv else ""  # noqa: PTH119
    return program in ("gpufacade", "gpufacade.exe")


def run(arguments: Sequence[str]) -> int:
    """Run a command and give its exit status: 0 all done, 1 something failed, 2 wrong usage."""
    from gpufacade.cli.commands import app
    from gpufacade.cli.console import Console, log

    with Console() as console:
        try:
            app(list(arguments), prog_name="gpufacade", obj=console)
        except SystemExit as end:
            if end.code:
                return int(end.code)
        except (GpuFacadeError, OSError) as error:
            log.error("%s", error)
        except MemoryError:
            log.error("out of memory: a lower GPUFACADE_THREADS works on fewer photos at once")
    return int(console.failed)


# The package is imported before `main` can run, and until then there is no work to save.
if _is_the_command():
    with suppress(ValueError):  # only the main thread may set a handler
        _on_interrupt(_end_as_interrupted)
