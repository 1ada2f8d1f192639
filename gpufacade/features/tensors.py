"""Pass arrays between the back end and PyTorch, by DLPack. It needs the extra `dino`."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import TypeVar

import torch

from gpufacade import backend
from gpufacade.backend import threads
from gpufacade.backend.arrays import on_device, to_numpy, view
from gpufacade.backend.contract import Array

Result = TypeVar("Result")

log = logging.getLogger(__name__)

_setting_threads = threading.Lock()


def as_tensor(array: Array) -> torch.Tensor:
    """A tensor that shares the array's memory, on the GPU too if PyTorch can use one."""
    if on_device(array) and not torch.cuda.is_available():
        _warn_of_cpu_build()
        array = to_numpy(array)
    return torch.from_dlpack(array)


def as_array(tensor: torch.Tensor) -> Array:
    """An array of the back end."""
    return backend.device.upload(view(tensor, "tensor"))


@cache
def _warn_of_cpu_build() -> None:
    log.warning(
        "this PyTorch cannot use the GPU, so the network runs on the CPU, which is far slower: "
        "install a build of PyTorch for your CUDA"
    )


@contextmanager
def using_torch() -> Iterator[None]:
    """Give PyTorch the threads that the calling code may use, and report a full GPU as the back
    end does, which then tries a smaller batch."""
    before = _set_own_threads(threads.count())
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(str(error)) from error
    finally:
        _set_own_threads(before)


def _set_own_threads(count: int) -> int:
    """Set how many threads PyTorch uses for this thread's work, and give the number before.

    `set_num_threads` also sets the number that new threads begin with, which is the host
    program's business. So a thread that does nothing else reads that number, and another puts it
    back.
    """
    with _setting_threads:
        before: int = torch.get_num_threads()
        if count != before:
            default = _in_new_thread(torch.get_num_threads)
            torch.set_num_threads(count)
            _in_new_thread(partial(torch.set_num_threads, default))
        return before


def _in_new_thread(work: Callable[[], Result]) -> Result:
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()
