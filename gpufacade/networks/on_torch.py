"""Run a network with PyTorch, on a GPU or for training."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from gpufacade import backend
from gpufacade.backend import pools, threads
from gpufacade.backend.arrays import on_device, view
from gpufacade.backend.contract import Array
from gpufacade.networks.layers import Network, Weights

Result = TypeVar("Result")

_GPU_PRECISION = torch.float16
_MASK_ALIGNMENT = 16  # PyTorch copies an attention mask in each block, unless its rows are aligned
_LAST_DEFAULT_STREAM = 2  # CUDA's default streams have the handles up to this
_SIGNS_OF_A_FULL_GPU = ("out of memory", "ALLOC_FAILED")  # from PyTorch, CUDA, cuBLAS and cuDNN

_setting_threads = threading.Lock()

pools.register(torch.cuda.empty_cache)


class Runtime:
    """A network with its weights. It shares its inputs and its output with the back end, by DLPack.

    On a GPU it runs in half precision, on CuPy's current stream.
    """

    takes_batches = True

    def __init__(self, network: Network, weights: Weights) -> None:
        self._network, self._weights = network, weights
        self._copies: dict[tuple[torch.device, torch.dtype], dict[str, Tensor]] = {}
        self._copying = threading.Lock()

    def __call__(self, *inputs: Array, present: Array | None = None) -> Array:
        with _in_order_with(inputs[0]), _as_memory_errors(), torch.no_grad():
            tensors = [torch.from_dlpack(array) for array in inputs]
            device = tensors[0].device
            weights = self._weights_on(device)
            with torch.autocast(device.type, enabled=False):  # which the caller may have set
                layers = (
                    Tensors(weights)
                    if present is None
                    else PaddedTensors(weights, torch.from_dlpack(present))
                )
                output = self._network(layers, *tensors)
            return backend.device.upload(view(output.contiguous(), "output"))

    def _weights_on(self, device: torch.device) -> dict[str, Tensor]:
        precision = _precision_on(device)
        place = device, precision
        with self._copying:
            if place not in self._copies:
                # Each copy waits for the device, so any stream may read it afterwards.
                self._copies[place] = {
                    name: torch.tensor(it, dtype=precision).to(device)
                    for name, it in self._weights.items()
                }
            return self._copies[place]


def _precision_on(device: torch.device) -> torch.dtype:
    return _GPU_PRECISION if device.type == "cuda" else torch.float32


def _in_order_with(array: Array) -> AbstractContextManager[object]:
    """Queue PyTorch's work on CuPy's stream. Each library hands out freed memory again in the order
    of its own stream, so on two streams one could overwrite what the other has still to read."""
    if not on_device(array):
        return using_torch()
    gpu, handle = array.device.id, backend.xp.cuda.get_current_stream().ptr
    is_default = handle <= _LAST_DEFAULT_STREAM
    context: AbstractContextManager[object] = torch.cuda.stream(
        torch.cuda.default_stream(gpu) if is_default else torch.cuda.ExternalStream(handle, gpu)
    )
    return context


def obstacle_on(gpu: int) -> str | None:
    """Why PyTorch cannot use that GPU, and the cure."""
    build = f"PyTorch {torch.__version__}"
    if not torch.cuda.is_available():
        return f"{build} finds no GPU: install a build of it for your version of CUDA"
    try:
        # A GPU is "available" even if this build has no kernels for it.
        with _as_memory_errors():
            torch.ones(8, dtype=_GPU_PRECISION, device=f"cuda:{gpu}").sum().item()
    except MemoryError:
        pass  # which the first batch reports
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return f"{build} cannot run on this GPU ({cause}): install a build of it that can"
    return None


class Tensors:
    """`Layers` whose values are tensors."""

    add, multiply, join = staticmethod(torch.add), staticmethod(torch.mul), staticmethod(torch.cat)
    gelu, relu = staticmethod(functional.gelu), staticmethod(torch.relu)
    sigmoid = staticmethod(torch.sigmoid)

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self._weights = weights
        self._mask: Tensor | None = None  # added to the attention's logits

    def _weight_and_bias(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def weight(self, name: str) -> Tensor:
        return self._weights[name]

    def softmax(self, values: Tensor, axis: int) -> Tensor:
        return values.softmax(axis, dtype=torch.float32)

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
        shares = shares.flatten(0, -2).to(table.dtype)
        sums = functional.embedding_bag(
            rows.flatten(0, -2), table, per_sample_weights=shares, mode="sum"
        )
        return sums.unflatten(0, rows.shape[:-1])

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
        queries, keys, values = (
            it.unflatten(2, (heads, -1)).transpose(1, 2) for it in (queries, keys, values)
        )
        answers = functional.scaled_dot_product_attention(queries, keys, values, self._mask)
        return answers.transpose(1, 2).flatten(2)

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


class PaddedTensors(Tensors):
    """For a padded batch. The layers that mix patches are kept from seeing the padding."""

    def __init__(self, weights: Mapping[str, Tensor], present: Tensor) -> None:
        super().__init__(weights)
        self._present = present

    def with_first_token(self, tokens: Tensor, name: str) -> Tensor:
        length = 1 + tokens.shape[1]
        mask = torch.where(self._present, 0, -torch.inf).to(tokens.dtype)
        mask = functional.pad(mask, (1, -length % _MASK_ALIGNMENT))
        self._mask = mask[:, None, None, :length]
        return super().with_first_token(tokens, name)

    def convolve(self, maps: Tensor, name: str, *, stride: int = 1, groups: int = 1) -> Tensor:
        if self.weight(f"{name}.weight").shape[-1] > 1:
            maps = self._without_padding(maps)
        return super().convolve(maps, name, stride=stride, groups=groups)

    def enlarge(self, maps: Tensor, factor: int) -> Tensor:
        """Dividing by the real patches' part in each value repeats a picture's last ones."""
        parts = super().enlarge(self._present[:, None].to(maps.dtype), factor)
        sums = super().enlarge(self._without_padding(maps), factor)
        return sums / parts.clamp(min=0.25)  # no real point has less

    def _without_padding(self, maps: Tensor) -> Tensor:
        _, height, width = self._present.shape
        by_patch = maps.unflatten(3, (width, -1)).unflatten(2, (height, -1))
        kept = by_patch * self._present[:, None, :, None, :, None]
        return kept.flatten(4).flatten(2, 3)


@contextmanager
def using_torch() -> Iterator[None]:
    """Give PyTorch the threads that the calling code may use."""
    before = _set_own_threads(threads.count())
    try:
        with _as_memory_errors():
            yield
    finally:
        _set_own_threads(before)


@contextmanager
def _as_memory_errors() -> Iterator[None]:
    """Report a full GPU as the back end does, which then tries a smaller batch."""
    try:
        yield
    except RuntimeError as error:
        if any(sign in str(error) for sign in _SIGNS_OF_A_FULL_GPU):
            raise MemoryError(str(error)) from error
        raise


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
