"""One worker process, which does a job's steps for the thread that waits on it.

The two signal through pipes, and hand over their pickles in shared memory. That memory has no name
and is not in /dev/shm, so it goes with the processes, however they end.
"""

import logging
import os
import pickle
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import IO, Any, NamedTuple, TypeAlias

from gpufacade.backend import processes

Step: TypeAlias = Callable[[Any], Any]

_MEMORY_VARIABLE = "GPUFACADE_WORKER_MEMORY"  # its file descriptor
_ENVIRONMENT = {
    "GPUFACADE_BACKEND": "numpy",  # a GPU stays with the process that starts the worker
    **dict.fromkeys(["GPUFACADE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"),
    # So that glibc keeps one photo's memory for the next, which saves a tenth of the finishing.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_SIZE_BYTES = 8


class DiedError(Exception):
    """The process at the other end has ended."""


class CannotTravelError(Exception):
    """A message cannot be pickled at one end, or unpickled at the other."""


class _Reply(NamedTuple):
    value: Any
    error: BaseException | None
    log: list[logging.LogRecord]


class _Channel(NamedTuple):
    """Its two ends take turns. On a system without such memory, the pipes carry the pickles too."""

    incoming: IO[bytes]
    outgoing: IO[bytes]
    memory: IO[bytes] | None

    def send(self, message: Any) -> None:
        with _travelling():
            if self.memory:
                self.memory.seek(0)
                pickle.dump(message, self.memory, 5)  # copies each array once, without the GIL
            piped = b"" if self.memory else pickle.dumps(message, 5)
        try:
            self.outgoing.writelines([len(piped).to_bytes(_SIZE_BYTES), piped])
            self.outgoing.flush()
        except OSError as error:
            raise DiedError from error

    def wait(self) -> bytes:
        """For the next message. Gives what came through the pipe, for `unpack`."""
        size = self.incoming.read(_SIZE_BYTES)
        piped = self.incoming.read(int.from_bytes(size))
        if len(size) + len(piped) < _SIZE_BYTES + int.from_bytes(size):
            raise DiedError
        return piped

    def unpack(self, piped: bytes) -> Any:
        with _travelling():
            if not self.memory:
                return pickle.loads(piped)
            self.memory.seek(0)
            return pickle.load(self.memory)


@contextmanager
def _travelling() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # pickling runs any class's code
        raise CannotTravelError(repr(error)) from error


class Worker:
    """Use it from one thread at a time; any thread may `kill` it."""

    def __init__(self) -> None:
        with ExitStack() as cleanup:
            memory = None
            if hasattr(os, "memfd_create"):
                memory = cleanup.enter_context(os.fdopen(os.memfd_create("gpufacade"), "r+b", 0))
            self._process = processes.start(
                serve,
                _ENVIRONMENT | {_MEMORY_VARIABLE: str(memory.fileno()) if memory else ""},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[memory.fileno()] if memory else [],
                process_group=0,  # so that Ctrl-C reaches only the run, which then ends this
            )
            cleanup.enter_context(self._process)
            self._cleanup = cleanup.pop_all()
        assert self._process.stdin and self._process.stdout
        self._channel = _Channel(self._process.stdout, self._process.stdin, memory)

    def learn(self, steps: Sequence[Step]) -> None:
        """Call this first. What unpickling the steps logs has been logged here, and is dropped."""
        self._ask(steps)

    def do(self, step: int, argument: Any) -> Any:
        """`steps[step](argument)`, with its log and its errors, as if it ran here."""
        reply = self._ask((step, argument))
        for record in reply.log:
            if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
                logger.handle(record)
        return reply.value

    def _ask(self, request: Any) -> _Reply:
        self._channel.send(request)
        reply: _Reply = self._channel.unpack(self._channel.wait())
        if reply.error:
            raise reply.error
        return reply

    def kill(self) -> None:
        """It writes no results, so nothing is lost."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError):  # a request may be left in the pipe's buffer
            self._cleanup.close()


def serve() -> None:
    """The worker's own process. It ends when the pipe from its parent closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends it to the whole console
    memory = os.environ[_MEMORY_VARIABLE]
    channel = _Channel(
        os.fdopen(0, "rb"),
        os.fdopen(os.dup(1), "wb"),
        os.fdopen(int(memory), "r+b", 0) if memory else None,
    )
    os.dup2(2, 1)  # a library that prints must not reach the pipe
    requests, log = SimpleQueue[bytes](), SimpleQueue[logging.LogRecord]()
    logging.getLogger("gpufacade").addHandler(QueueHandler(log))
    logging.getLogger("gpufacade").setLevel(logging.INFO)
    threading.Thread(target=_listen, args=(channel, requests), daemon=True).start()

    steps: Sequence[Step] = ()
    while True:
        value = error = None
        try:
            request = channel.unpack(requests.get())
            if steps:
                value = steps[request[0]](request[1])
            else:
                steps = request
        except BaseException as raised:
            error = raised
        try:
            channel.send(_Reply(value, error, [log.get() for _ in range(log.qsize())]))
        except CannotTravelError as raised:
            channel.send(_Reply(None, raised, []))


def _listen(channel: _Channel, requests: SimpleQueue[bytes]) -> None:
    """On a thread of its own, to notice the parent's death even in the middle of a photo."""
    try:
        while True:
            requests.put(channel.wait())
    finally:
        os._exit(0)
