"""The one batch runner: read ahead, compute in batches, finish behind, here or on Dask."""

import errno
import logging
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from gpufacade import backend
from gpufacade.backend import threads
from gpufacade.backend.contract import WHOLE_PHOTOS, Array, BatchSize
from gpufacade.backend.threads import Backlog
from gpufacade.errors import BackendError, DatasetError, ModelError, OutputError, PhotoError
from gpufacade.execution.crew import Crew

log = logging.getLogger(__name__)

_PHOTOS_FOR_A_THREAD = 4  # on the CPU, so that the others go on while one has a slow photo

# These would meet the next photo too. A wrong annotation must be mended, not passed over.
_NOT_THE_PHOTOS = (BackendError, DatasetError, ImportError, ModelError, OutputError)
_USED_UP = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE)  # the disk, or open files

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a stage's title, the steps done (0 first) and the steps in all."""


class Named(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def path(self) -> Path: ...


class HasImage(Protocol):
    @property
    def image(self) -> Array: ...


Item = TypeVar("Item", bound=Named)
Loaded = TypeVar("Loaded", bound=HasImage)
Computed = TypeVar("Computed")
Result = TypeVar("Result")


class Failure(NamedTuple):
    """A photo that was skipped."""

    name: str
    cause: str


@dataclass(frozen=True)
class Job(Generic[Item, Loaded, Computed, Result]):
    """The work for each photo, in three steps. All must pickle, to run in workers or on Dask.

    - `load(item)` reads files, on any thread. `shape_of` that counts towards `batch_size`.
    - `compute(loaded)` gets a batch of those, of any sizes, and returns something for each, on the
      host. Only this step may use the back end. It may be called again with fewer photos.
    - `finish(item, computed)` encodes or counts, on any thread.
    """

    title: str
    load: Callable[[Item], Loaded]
    compute: Callable[[list[Loaded]], list[Computed]]
    finish: Callable[[Item, Computed], Result]
    batch_size: BatchSize = WHOLE_PHOTOS
    shape_of: Callable[[Loaded], tuple[int, ...]] = attrgetter("image.shape")


def as_computed(_: Named, computed: Computed) -> Computed:
    """The `finish` of a job that needs none."""
    return computed


def run(
    job: Job[Item, Any, Any, Result],
    items: Sequence[Item],
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
    failures: list[Failure] | None = None,
) -> Iterator[tuple[Item, Result]]:
    """Lazily yield each item with its result, in order, with a bounded number under way.

    A photo on which a step fails is logged as an error, added to `failures` and skipped. Only
    faults that are not the photo's end the run: see `failure_of`.
    """
    if not items:
        return
    if progress:
        progress(job.title, 0, len(items))
    if scheduler is None:
        outcomes = run_here(job, items)
    else:
        from gpufacade.execution.cluster import map_chunks

        outcomes = map_chunks(partial(run_here, job), items, scheduler, _lost)
    for done, (item, outcome) in enumerate(zip(items, outcomes, strict=True), 1):
        if isinstance(outcome, Failure):
            log.error("skipped: %s", outcome.cause)
            if failures is not None:
                failures.append(outcome)
        else:
            yield item, outcome
        if progress:
            progress(job.title, done, len(items))


def run_here(job: Job[Item, Any, Any, Result], items: Sequence[Item]) -> Iterator[Result | Failure]:
    """The outcome for each item, computed on this machine."""
    load, finish = partial(_load, job.load), partial(_finish, job.finish)
    if len(items) == 1:  # outside the pool, a lone photo's stages can use every core
        yield _whole(job, items[0])
    elif threads.count() == 1:
        yield from map(finish, _in_batches(job, map(load, items)))
    elif backend.device.IS_THE_CPU:
        whole = partial(_whole, job)
        with Crew({whole: _lost}) as crew:
            outcomes = threads.stream(partial(crew.do, whole), items, _PHOTOS_FOR_A_THREAD)
            yield from crew.watching(outcomes, len(items))
    else:
        # These workers get neither `compute` nor, with it, the model.
        with Crew({load: _lost_in_loading, finish: _lost_in_finishing}) as crew:
            outcomes = _overlapped(job, partial(crew.do, load), partial(crew.do, finish), items)
            yield from crew.watching(outcomes, len(items))


def _whole(job: Job[Item, Any, Any, Result], item: Item) -> Result | Failure:
    loaded = _load(job.load, item)
    try:
        [computed] = _compute(job, [loaded])
    except MemoryError:
        computed = _too_large(loaded)
    return _finish(job.finish, computed)


def _in_batches(
    job: Job[Item, Loaded, Computed, Any], loaded: Iterable[tuple[Item, Loaded | Failure]]
) -> Iterator[tuple[Item, Computed | Failure]]:
    return backend.device.map_batches(
        partial(_compute, job), loaded, partial(_shape, job), job.batch_size, _too_large
    )


def _overlapped(
    job: Job[Item, Loaded, Computed, Any],
    load: Callable[[Item], tuple[Item, Loaded | Failure]],
    finish: Callable[[tuple[Item, Computed | Failure]], Result],
    items: Sequence[Item],
) -> Iterator[Result]:
    """The pool reads a whole batch ahead and finishes one behind; only this thread waits."""
    loading, finishing = Backlog[tuple[Item, Loaded | Failure]](), Backlog[Result]()
    least = depth = threads.count()
    batch = job.batch_size

    def read_ahead() -> Iterator[tuple[Item, Loaded | Failure]]:
        for item in items:
            loading.add(threads.submit(load, item))
            yield from loading.beyond(depth - 1)
        yield from loading.beyond(0)

    def loaded() -> Iterator[tuple[Item, Loaded | Failure]]:
        nonlocal depth
        for entry in read_ahead():
            if not isinstance(entry[1], Failure):
                # It grows slowly and shrinks at once, so a thumbnail does not let in 32 giants.
                room = min(batch.pictures, batch.pixels // prod(_shape(job, entry)[:2]))
                depth = min(depth + 1, least + room)
            yield entry

    with loading, finishing:
        for computed in _in_batches(job, loaded()):
            finishing.add(threads.submit(finish, computed))
            yield from finishing.ready_or_beyond(depth)
        yield from finishing.beyond(0)


def _shape(
    job: Job[Any, Loaded, Any, Any], entry: tuple[Named, Loaded | Failure]
) -> tuple[int, ...]:
    return (0, 0) if isinstance(entry[1], Failure) else job.shape_of(entry[1])


def _load(load: Callable[[Item], Loaded], item: Item) -> tuple[Item, Loaded | Failure]:
    try:
        return item, load(item)
    except Exception as error:
        return item, failure_of(item, error)


def _compute(
    job: Job[Item, Loaded, Computed, Any], batch: list[tuple[Item, Loaded | Failure]]
) -> list[tuple[Item, Computed | Failure]]:
    readable = [(item, loaded) for item, loaded in batch if not isinstance(loaded, Failure)]
    computed = iter(_each_computed(job, readable) if readable else ())
    return [(item, it if isinstance(it, Failure) else next(computed)) for item, it in batch]


def _each_computed(
    job: Job[Item, Loaded, Computed, Any], batch: list[tuple[Item, Loaded]]
) -> Sequence[Computed | Failure]:
    try:
        return job.compute([loaded for _, loaded in batch])
    except MemoryError:
        raise  # the back end makes room, or tries a smaller batch
    except Exception as error:
        failure = failure_of(batch[0][0], error)
        backend.device.raise_if_at_fault(error)
    if len(batch) == 1:
        return [failure]
    # Any photo of the batch may be the cause, so each is tried alone.
    return [_each_computed(job, [entry])[0] for entry in batch]


def _finish(
    finish: Callable[[Item, Computed], Result], entry: tuple[Item, Computed | Failure]
) -> Result | Failure:
    item, computed = entry
    if isinstance(computed, Failure):
        return computed
    try:
        return finish(item, computed)
    except Exception as error:
        return failure_of(item, error)


def failure_of(item: Named, error: Exception) -> Failure:
    """Why the photo is skipped. An error that is not the photo's fault is raised instead."""
    origin: BaseException | None = error
    while origin:  # imports and compiled loops turn Ctrl-C into errors of other types
        if isinstance(origin, KeyboardInterrupt) or getattr(origin, "errno", None) in _USED_UP:
            raise origin
        origin = origin.__cause__
    if isinstance(error, _NOT_THE_PHOTOS):
        raise error
    if isinstance(error, PhotoError):
        return Failure(item.name, str(error))
    if isinstance(error, MemoryError):
        return Failure(item.name, f"{item.path}: there is not enough memory for this photo")
    place = traceback.extract_tb(error.__traceback__)[-1]
    return Failure(
        item.name,
        f"{item.path}: unexpected {type(error).__name__} in {Path(place.filename).name}, "
        f"line {place.lineno}: {error}",
    )


def _too_large(entry: tuple[Item, object]) -> tuple[Item, Failure]:
    return entry[0], failure_of(entry[0], MemoryError())


def _lost(item: Named) -> Failure:
    return Failure(item.name, f"{item.path}: every worker that tried this photo died")


def _lost_in_loading(item: Item) -> tuple[Item, Failure]:
    return item, _lost(item)


def _lost_in_finishing(entry: tuple[Named, object]) -> Failure:
    return _lost(entry[0])
