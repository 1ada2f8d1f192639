"""The device's time in each of our kernels, by CUDA events around every launch."""

from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any
from unittest import mock

from bench.harness import Result
from gpufacade import backend


def kernel_times(job: str, work: Callable[[], Any], per: int) -> Iterator[Result]:
    """All kernels together, then each from the slowest down, for one of the work's `per` items.

    CuPy's own kernels, sorts and copies are not seen. While the device is idle, a pair of events
    also spans the few microseconds that the launch between them takes.
    """
    cuda, launcher = backend.xp.cuda, import_module("gpufacade.backend.cuda._launch")
    queue, spans = launcher._queue, []

    def queue_between_events(function: Any, *launch: Any) -> None:
        start, end = cuda.Event(), cuda.Event()
        start.record()
        queue(function, *launch)
        end.record()
        spans.append((function.name, start, end))

    with mock.patch.object(launcher, "_queue", queue_between_events):
        work()
    launches, microseconds = Counter[str](), Counter[str]()
    for name, start, end in spans:
        end.synchronize()
        launches[name] += 1
        microseconds[name] += 1000 * cuda.get_elapsed_time(start, end)

    def row(name: str, count: int, time: float) -> Result:
        return Result(f"{job}: {name}, {count / per:.3g} launches", time / per, unit="µs")

    yield row("all our kernels", launches.total(), microseconds.total())
    for name, time in microseconds.most_common():
        yield row(name, launches[name], time)
