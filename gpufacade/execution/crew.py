"""Hand a long run's steps to worker processes, which do not share this one's GIL.

The thread pool stays the only pool: a thread that finds a worker free waits for it, and any other
does the step itself. So a run begins on threads alone, and goes on whatever becomes of the workers.
"""

import logging
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from time import monotonic
from typing import Any, Self, TypeVar

from gpufacade.backend import processes, threads
from gpufacade.errors import BackendError
from gpufacade.execution.worker import CannotTravelError, DiedError, Step, Worker

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_START_SECONDS = 1.5  # that a worker takes to import the package and load a model
_GAIN_FOR_A_THREAD, _MOST_GAIN = 1 / 16, 1 / 2  # the share of a run's time that workers save
_SECONDS_TO_JUDGE = 0.3  # a run's pace
_DEATHS_OF_A_LOST_STEP = 2
_BYTES_FOR_A_WORKER = 1 << 30  # about twice what it takes with the default model and large photos


class Crew:
    """The workers of one run. Leaving its `with` block ends them."""

    def __init__(self, steps: Mapping[Step, Step]) -> None:
        """With each step, what stands in for it where it kills one worker after another."""
        self._steps, self._stand_ins, self._lock = list(steps), steps, threading.Lock()
        self._all: set[Worker] = set()
        self._free: list[Worker] = []
        self._asked = _asked_workers()
        self._most = self._asked or 0
        self._has_ended = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            busy, free = self._all.difference(self._free), self._free
            self._all, self._free, self._has_ended = set(), [], True
        for worker in (*busy, *free):
            worker.kill()
        for worker in free:  # the others are closed by the threads that wait for them
            worker.close()

    def watching(self, results: Iterable[Result], total: int) -> Iterator[Result]:
        """Pass on a run's results, and take on workers once the rest will repay their start.

        By then this process has compiled the loops and fetched the backbone, for all of them.
        """
        is_decided, began = self._asked is not None, None
        gain = min(threads.count() * _GAIN_FOR_A_THREAD, _MOST_GAIN)
        for before, result in enumerate(results):
            began = began or monotonic()  # after the first result, which had all the loading to do
            seconds = monotonic() - began
            seconds_left = seconds / max(before, 1) * (total - before)
            would_pay = seconds > _SECONDS_TO_JUDGE and seconds_left * gain > _START_SECONDS
            if would_pay and not is_decided:
                room = processes.spare_memory() // _BYTES_FOR_A_WORKER
                is_decided, self._most = True, min(threads.count(), room)
            yield result

    def do(self, step: Step, argument: Any) -> Any:
        """`step(argument)`, for one of the crew's steps."""
        for deaths in range(_DEATHS_OF_A_LOST_STEP):
            # After a death, the photo may be the cause: a new worker tries it, not this process.
            worker = self._hire(at_any_count=True) if deaths else self._take()
            if worker is None:
                return None if self._has_ended else step(argument)
            try:
                return worker.do(self._steps.index(step), argument)
            except CannotTravelError:
                return step(argument)
            except DiedError:
                self._dismiss(worker)
            finally:
                self._give_back(worker)
        return self._stand_ins[step](argument)

    def _take(self) -> Worker | None:
        with self._lock:
            if self._free:
                return self._free.pop()
        return self._hire()

    def _hire(self, at_any_count: bool = False) -> Worker | None:
        """A new worker, if there is room for one and it can run here."""
        worker = None
        try:
            with self._lock:
                if not self._has_ended and (at_any_count or len(self._all) < self._most):
                    self._all.add(worker := Worker())
            if worker:
                worker.learn(self._steps)
        except Exception as error:
            log.debug("going on without more workers: %r", error)
            if worker:
                self._dismiss(worker)
            self._most, worker = min(self._most, len(self._all)), None
        return worker

    def _give_back(self, worker: Worker) -> None:
        with self._lock:
            if worker in self._all:
                self._free.append(worker)
                return
        worker.close()  # it has died, or the run has ended

    def _dismiss(self, worker: Worker) -> None:
        with self._lock:
            self._all.discard(worker)
        worker.close()


def _asked_workers() -> int | None:
    asked = os.environ.get("GPUFACADE_WORKERS", "").strip()
    if asked and not asked.isdecimal():
        raise BackendError(f"GPUFACADE_WORKERS must be a whole number from 0, not {asked!r}")
    return int(asked) if asked else None
