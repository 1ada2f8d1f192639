"""Run a network on the CPU, as a graph for ONNX Runtime."""

import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.errors import UnmetNeedError
from gpufacade.networks.layers import Network, Weights

# ONNX Runtime reports to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
from onnx import TensorProto, helper, numpy_helper

_MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own, fused operators
_OPERATOR_SETS = [helper.make_opsetid("", 20), helper.make_opsetid(_MICROSOFT, 1)]
_IR_VERSION = 9


class Program:
    """A network with its weights. It takes and gives arrays of the back end."""

    # With 8 bits, the input's largest value sets the rounding of all. So each photo goes alone.
    takes_batches = False

    def __init__(self, network: Network, weights: Weights) -> None:
        self._network, self._weights = network, weights
        self._sessions: dict[tuple[int, int], Any] = {}
        self._starting = threading.Lock()

    def __call__(self, *inputs: Array) -> Array:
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
                    self._sessions[key] = _start_session(model, threads.count())
        return self._sessions[key]


def _start_session(model: bytes, thread_count: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Without VNNI, products of signed and unsigned bytes overflow. This makes both unsigned there.
    options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # which is no fault of the photo at hand
        raise UnmetNeedError(f"ONNX Runtime cannot run the network: {error}") from error


class Graph:
    """`Layers` whose values are names in an ONNX graph."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialised(self, inputs: dict[str, NDArray[Any]], output: str) -> bytes:
        """For inputs with the types and the numbers of axes of these."""
        declared = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim
            )
            for name, array in inputs.items()
        ]
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "network", declared, [result], self._constants)
        model = helper.make_model(graph, opset_imports=_OPERATOR_SETS, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _constant(self, values: Any) -> str:
        self._constants.append(
            numpy_helper.from_array(np.asarray(values), f"constant {len(self._constants)}")
        )
        return str(self._constants[-1].name)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value {len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _weight_and_bias(self, name: str) -> tuple[str, str]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def weight(self, name: str) -> str:
        return self._constant(self._weights[name])

    def add(self, first: str, second: str) -> str:
        return self._node("Add", first, second)

    def multiply(self, first: str, second: str) -> str:
        return self._node("Mul", first, second)

    def gelu(self, values: str) -> str:
        return self._node("Gelu", values, domain=_MICROSOFT)

    def relu(self, values: str) -> str:
        return self._node("Relu", values)

    def sigmoid(self, values: str) -> str:
        return self._node("Sigmoid", values)

    def softmax(self, values: str, axis: int) -> str:
        return self._node("Softmax", values, axis=axis)

    def join(self, parts: Sequence[str], axis: int) -> str:
        return self._node("Concat", *parts, axis=axis)

    def transpose(self, values: str, axes: Sequence[int]) -> str:
        return self._node("Transpose", values, perm=axes)

    def split(self, values: str, parts: int) -> list[str]:
        outputs = [f"value {len(self._nodes)}, part {part}" for part in range(parts)]
        self._nodes.append(helper.make_node("Split", [values], outputs, axis=-1, num_outputs=parts))
        return outputs

    def layer_norm(self, values: str, name: str, epsilon: float) -> str:
        weight, bias = self._weight_and_bias(name)
        return self._node("LayerNormalization", values, weight, bias, epsilon=epsilon)

    def standardise(self, values: str, name: str) -> str:
        floats = self._node("Cast", values, to=TensorProto.FLOAT)
        centred = self._node("Sub", floats, self.weight(f"{name}.mean"))
        return self._node("Div", centred, self.weight(f"{name}.deviation"))

    def linear(self, values: str, name: str, *, rough: bool = False) -> str:
        matrix, bias = self._weights[f"{name}.weight"], self.weight(f"{name}.bias")
        if not rough:
            return self.add(self._node("MatMul", values, self._constant(matrix.T)), bias)
        steps = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 127  # one for each output
        rounded = np.rint(matrix / steps[:, None]).astype(np.int8)
        constants = map(self._constant, (rounded.T, steps, np.zeros(len(steps), np.int8)))
        return self._node("DynamicQuantizeMatMul", values, *constants, bias, domain=_MICROSOFT)

    def blend(self, table: str, rows: str, shares: str) -> str:
        axis = self._constant([-2])
        in_a_row = self._node("Unsqueeze", shares, axis)
        sums = self._node("MatMul", in_a_row, self._node("Gather", table, rows))
        return self._node("Squeeze", sums, axis)

    def attend(self, queries: str, keys: str, values: str, heads: int) -> str:
        return self._node(
            "MultiHeadAttention", queries, keys, values, num_heads=heads, domain=_MICROSOFT
        )

    def with_first_token(self, tokens: str, name: str) -> str:
        return self.join([self.weight(name), tokens], axis=1)

    def without_first_token(self, tokens: str) -> str:
        start, stop, axis = map(self._constant, ([1], [np.iinfo(np.int64).max], [1]))
        return self._node("Slice", tokens, start, stop, axis)

    def convolve(self, maps: str, name: str, *, stride: int = 1, groups: int = 1) -> str:
        pads = [(self._weights[f"{name}.weight"].shape[-1] - stride) // 2] * 4
        weight, bias = self._weight_and_bias(name)
        return self._node("Conv", maps, weight, bias, strides=[stride] * 2, pads=pads, group=groups)

    def enlarge(self, maps: str, factor: int) -> str:
        factors = self._constant(np.array([1, 1, factor, factor], np.float32))
        return self._node("Resize", maps, "", factors, mode="linear")

    def unpack_pixels(self, maps: str, factor: int) -> str:
        return self._node("DepthToSpace", maps, blocksize=factor, mode="CRD")
