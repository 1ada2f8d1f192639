"""Run a network on the CPU, as a graph for ONNX Runtime."""

import os
import threading
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.errors import UnmetNeedError
from gpufacade.networks.layers import Network, Weights
from gpufacade.networks.onnx_graph import Graph

# ONNX Runtime reports to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime


class Runtime:
    """A network with its weights, as a session."""

    # With 8 bits, the input's largest value sets the rounding of all. So each photo goes alone.
    takes_batches = False

    def __init__(self, network: Network, weights: Weights) -> None:
        self._network, self._weights = network, weights
        self._sessions: dict[tuple[int, int], Any] = {}
        self._starting = threading.Lock()

    def __call__(self, *inputs: Array, present: Array | None = None) -> Array:
        if present is not None:
            raise ValueError("ONNX Runtime takes one picture at a time")
        on_host = backend.device.download(*inputs)  # waits for the device
        named = {f"input {place}": array for place, array in enumerate(on_host)}
        [output] = self._session(named).run(None, named)
        return backend.device.upload(output)

    def _session(self, inputs: dict[str, NDArray[Any]]) -> Any:
        """A session has its own threads, which a forked process does not inherit."""
        key = os.getpid(), threads.count()
        if key not in self._sessions:
            with self._starting:
                if key not in self._sessions:
                    graph = Graph(self._weights)
                    model = graph.serialised(inputs, self._network(graph, *inputs))
                    self._sessions[key] = _start_session(
                        model, threads.count(), _products_overflow()
                    )
        return self._sessions[key]


@cache
def _products_overflow() -> bool:
    """Whether products of signed and unsigned bytes do, as on x86 processors without VNNI."""
    graph = Graph({"it.weight": np.ones((16, 64), np.float32), "it.bias": np.zeros(16, np.float32)})
    ones = {"ones": np.ones((8, 64), np.float32)}
    model = graph.serialised(ones, graph.linear("ones", "it", rough=True))
    [sums] = _start_session(model, 1, all_unsigned=False).run(None, ones)
    return not np.allclose(sums, 64)


def _start_session(model: bytes, thread_count: int, all_unsigned: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if all_unsigned:  # which gives the same sums, but would forgo VNNI's speed
        options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # which is no fault of the photo at hand
        raise UnmetNeedError(f"ONNX Runtime cannot run the network: {error}") from error
