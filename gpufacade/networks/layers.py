"""The layers that the networks are made of.

A network is a plain function of a `Layers` and its inputs. PyTorch's `Layers` computes each layer
at once, and ONNX Runtime's notes it in a graph.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Value: TypeAlias = Any  # a tensor, or its name in a graph
Weights: TypeAlias = Mapping[str, NDArray[np.float32]]
Network: TypeAlias = Callable[..., Value]

# What DINOv2 was trained on: ImageNet's levels of red, green and blue.
PIXEL_LEVELS = {
    "pixels.mean": 255 * np.array([0.485, 0.456, 0.406], np.float32),
    "pixels.deviation": 255 * np.array([0.229, 0.224, 0.225], np.float32),
}


class Layers(Protocol):
    """A layer's `name` says which weights it takes, such as NAME.weight and NAME.bias."""

    def add(self, first: Value, second: Value) -> Value: ...
    def multiply(self, first: Value, second: Value) -> Value: ...
    def gelu(self, values: Value) -> Value: ...
    def relu(self, values: Value) -> Value: ...
    def sigmoid(self, values: Value) -> Value: ...
    def softmax(self, values: Value, axis: int) -> Value: ...
    def join(self, parts: Sequence[Value], axis: int) -> Value: ...
    def transpose(self, values: Value, axes: Sequence[int]) -> Value: ...

    # These work on the last axis.

    def split(self, values: Value, parts: int) -> Sequence[Value]: ...
    def layer_norm(self, values: Value, name: str, epsilon: float) -> Value: ...

    def standardise(self, values: Value, name: str) -> Value:
        """Numbers of any type as floats, less NAME.mean and over NAME.deviation."""

    def linear(self, values: Value, name: str, *, rough: bool = False) -> Value:
        """If `rough`, it may be computed with 8 bits."""

    def blend(self, table: Value, rows: Value, shares: Value) -> Value:
        """(..., C) sums of the (..., k) `rows` of an (R, C) table, each times its share."""

    def weight(self, name: str) -> Value: ...

    # These work on (n, tokens, C) sequences.

    def attend(self, queries: Value, keys: Value, values: Value, heads: int) -> Value: ...
    def with_first_token(self, tokens: Value, name: str) -> Value: ...
    def without_first_token(self, tokens: Value) -> Value: ...

    # These work on (n, C, h, w) maps.

    def convolve(self, maps: Value, name: str, *, stride: int = 1, groups: int = 1) -> Value:
        """Padded with zeros, so that only the stride changes the size."""

    def enlarge(self, maps: Value, factor: int) -> Value:
        """Interpolated linearly."""

    def unpack_pixels(self, maps: Value, factor: int) -> Value:
        """Each run of factor² channels becomes a square of pixels in one channel."""
