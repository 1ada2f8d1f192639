"""The command line: parse, call the library, print. Heavy modules load inside the commands."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from gpufacade.errors import GpuFacadeError

_INTERRUPTED = 130


def main() -> None:
    """Run as a process."""
    # A service may start with either stream closed.
    sys.stdout, sys.stderr = (stream or io.StringIO() for stream in (sys.stdout, sys.stderr))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Job schedulers stop a run in this way, and finished work should be saved as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    if status == _INTERRUPTED:
        with suppress(OSError, KeyboardInterrupt):
            sys.stderr.write("\nInterrupted.\n")
        os._exit(status)  # a normal exit would wait for the photos that are under way
    try:
        sys.stdout.flush()
    except OSError:  # it was reported, and Python would report it again
        os._exit(status or 1)
    sys.exit(status)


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
