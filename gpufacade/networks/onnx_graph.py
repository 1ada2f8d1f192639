"""Write a network down as an ONNX graph."""

from collections.abc import Mapping, Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade.networks.layers import Weights

_MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own, fused operators
_OPERATOR_SETS = [{"domain": "", "version": 20}, {"domain": _MICROSOFT, "version": 1}]
_IR_VERSION = 9
_TYPES = {"float32": "FLOAT", "uint8": "UINT8", "int8": "INT8", "int32": "INT32", "int64": "INT64"}


def _onnx_messages() -> Any:
    """The one module of `onnx` that is needed. To import them all takes over half a second."""
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError("No module named 'onnx.onnx_ml_pb2'")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_messages = _onnx_messages()


def _type_of(array: NDArray[Any]) -> Any:
    return _messages.TensorProto.DataType.Value(_TYPES[array.dtype.name])


def _attribute(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"name": name, "type": "STRING", "s": value.encode()}
    if isinstance(value, float):
        return {"name": name, "type": "FLOAT", "f": value}
    if isinstance(value, int):
        return {"name": name, "type": "INT", "i": value}
    return {"name": name, "type": "INTS", "ints": value}


class Graph:
    """`Layers` whose values are names in an ONNX graph."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._model = _messages.ModelProto(ir_version=_IR_VERSION, opset_import=_OPERATOR_SETS)
        self._graph = self._model.graph

    def serialised(self, inputs: Mapping[str, NDArray[Any]], output: str) -> bytes:
        """For inputs with the types and the numbers of axes of these."""
        for name, array in inputs.items():
            tensor = {"elem_type": _type_of(array), "shape": {"dim": [{}] * array.ndim}}
            self._graph.input.add(name=name, type={"tensor_type": tensor})
        self._graph.output.add(name=output)
        return bytes(self._model.SerializeToString())

    def _constant(self, values: Any) -> str:
        name, array = f"constant {len(self._graph.initializer)}", np.asarray(values)
        self._graph.initializer.add(
            name=name, dims=array.shape, data_type=_type_of(array), raw_data=array.tobytes()
        )
        return name

    def _node(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        output = f"value {len(self._graph.node)}"
        self._graph.node.add(
            op_type=operator,
            domain=domain,
            input=inputs,
            output=[output],
            attribute=[_attribute(*it) for it in attributes.items()],
        )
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
        first = self._node("Split", values, axis=-1, num_outputs=parts)
        others = [f"{first}, part {part}" for part in range(1, parts)]
        self._graph.node[-1].output.extend(others)
        return [first, *others]

    def layer_norm(self, values: str, name: str, epsilon: float) -> str:
        weight, bias = self._weight_and_bias(name)
        return self._node("LayerNormalization", values, weight, bias, epsilon=epsilon)

    def standardise(self, values: str, name: str) -> str:
        floats = self._node("Cast", values, to=_messages.TensorProto.FLOAT)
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
