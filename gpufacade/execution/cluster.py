"""Run chunks of the runner's items on a Dask cluster."""

import logging
import operator
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

import gpufacade
from gpufacade.errors import BackendError

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNK = 32  # photos a task: enough to fill a GPU's batch, little to lose with a worker
_TASKS_PER_THREAD = 3


def map_chunks(
    work: Callable[[Sequence[Item]], Iterable[Result]],
    items: Sequence[Item],
    scheduler: str,
    lost: Callable[[Item], Result],
) -> Iterator[Result]:
    """Yield `work`'s results in order; `lost(item)` stands for one that kills its workers."""
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.utils import silence_logging_cmgr
    except ImportError as error:
        raise BackendError("a scheduler needs Dask: pip install 'gpufacade[dask]'") from error
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BackendError(f"no Dask scheduler answers at {scheduler}: {error}") from error

    def submit(chunk: Sequence[Item]) -> tuple[Sequence[Item], Any]:
        return chunk, client.submit(operator.call, shared, pickle.dumps(chunk), pure=False)

    def collect(chunk: Sequence[Item], future: Any) -> list[Result]:
        try:
            return list(future.result())
        except KilledWorker:
            if len(chunk) == 1:
                return [lost(chunk[0])]
            return [result for item in chunk for result in collect(*submit([item]))]

    try:
        if not client.nthreads():
            log.warning("waiting for a worker to join %s", scheduler)
            client.wait_for_workers(1)
        # Tasks, not scattered data, so that they are redone when their worker dies. They hold
        # only bytes, so that the scheduler needs no gpufacade and looks into none of them.
        packed = pickle.dumps(partial(_unpack, pickle.dumps(work), gpufacade.__version__))
        unpack = client.submit(pickle.loads, packed, pure=False)
        shared = client.submit(operator.call, unpack, pure=False)
        pending: deque[tuple[Sequence[Item], Any]] = deque()
        start = 0
        while pending or start < len(items):
            window = _TASKS_PER_THREAD * max(1, sum(client.nthreads().values()))
            size = max(1, min(_CHUNK, len(items) // window))
            while start < len(items) and len(pending) < window:
                pending.append(submit(items[start : start + size]))
                start += size
            yield from collect(*pending.popleft())
    except ImportError as error:
        raise BackendError(f"a worker lacks gpufacade or a part of it: {error}") from error
    except (CancelledError, ClosedClientError, OSError) as error:
        raise BackendError(f"the run on {scheduler} broke off: {error}") from error
    finally:
        with silence_logging_cmgr(logging.CRITICAL):  # Dask logs a traceback for a lost scheduler
            client.close()


def _unpack(work: bytes, version: str) -> Any:
    if version != gpufacade.__version__:
        raise BackendError(
            f"a worker runs gpufacade {gpufacade.__version__}, not {version}: "
            "install the same version on every machine"
        )
    return partial(_run_chunk, pickle.loads(work))


def _run_chunk(work: Callable[[Sequence[Item]], Iterable[Result]], chunk: bytes) -> list[Result]:
    return list(work(pickle.loads(chunk)))
