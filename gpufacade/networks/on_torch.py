"""Run a network with PyTorch, on a GPU or for training. It needs the extra `dino`."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from gpufacade import backend
from gpufacade.backend import threads
from gpufacade.backend.arrays import view
from gpufacade.backend.contract import Array
from gpufacade.networks.layers import Network, Weights

Result = TypeVar("Result")

_setting_threads = threading.Lock()


class Program:
    """A network with its weights. It shares its inputs and its output with the back end, by DLPack.

    On a GPU it runs in half precision.
    """

    takes_batches = True

    def __init__(self, network: Network, weights: Weights) -> None:
        self._network, self._weights = network, weights
        self._layers: dict[torch.device, Tensors] = {}

    def __call__(self, *inputs: Array) -> Array:
        with using_torch(), torch.no_grad():
            tensors = [torch.from_dlpack(backend.device.upload(array)) for array in inputs]
            device = tensors[0].device
            if device not in self._layers:
                self._layers[device] = Tensors(
                    {name: torch.tensor(it, device=device) for name, it in self._weights.items()}
                )
            with torch.autocast(device.type, torch.float16, enabled=device.type == "cuda"):
                output = self._network(self._layers[device], *tensors)
            return backend.device.upload(view(output.float().contiguous(), "output"))


class Tensors:
    """`Layers` whose values are tensors."""

    add, multiply, join = staticmethod(torch.add), staticmethod(torch.mul), staticmethod(torch.cat)
    gelu, relu = staticmethod(functional.gelu), staticmethod(torch.relu)
    sigmoid, softmax = staticmethod(torch.sigmoid), staticmethod(torch.softmax)

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self._weights = weights

    def _weight_and_bias(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def weight(self, name: str) -> Tensor:
        return self._weights[name]

    def transpose(self, values: Tensor, axes: Sequence[int]) -> Tensor:
        return values.permute(*axes)

    def split(self, values: Tensor, parts: int) -> Sequence[Tensor]:
        return list(values.chunk(parts, dim=-1))

    def layer_norm(self, values: Tensor, name: str, epsilon: float) -> Tensor:
        weight, bias = self._weight_and_bias(name)
        return functional.layer_norm(values, weight.shape, weight, bias, epsilon)

    def standardise(self, values: Tensor, name: str) -> Tensor:
        return (values - self.weight(f"{name}.mean")).div_(self.weight(f"{name}.deviation"))

    def linear(self, values: Tensor, name: str, *, rough: bool = False) -> Tensor:
        return functional.linear(values, *self._weight_and_bias(name))

    def blend(self, table: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
        sums = functional.embedding_bag(
            rows.flatten(0, -2), table.float(), per_sample_weights=shares.flatten(0, -2), mode="sum"
        )
        return sums.unflatten(0, rows.shape[:-1])

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
        by_head = (it.unflatten(2, (heads, -1)).transpose(1, 2) for it in (queries, keys, values))
        return functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)

    def with_first_token(self, tokens: Tensor, name: str) -> Tensor:
        return torch.cat([self.weight(name).expand(len(tokens), 1, -1), tokens], dim=1)

    def without_first_token(self, tokens: Tensor) -> Tensor:
        return tokens[:, 1:]

    def convolve(self, maps: Tensor, name: str, *, stride: int = 1, groups: int = 1) -> Tensor:
        weight, bias = self._weight_and_bias(name)
        padding = (weight.shape[-1] - stride) // 2
        return functional.conv2d(maps, weight, bias, stride, padding, groups=groups)

    def enlarge(self, maps: Tensor, factor: int) -> Tensor:
        return functional.interpolate(maps, scale_factor=factor, mode="bilinear")

    def unpack_pixels(self, maps: Tensor, factor: int) -> Tensor:
        return functional.pixel_shuffle(maps, factor)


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
