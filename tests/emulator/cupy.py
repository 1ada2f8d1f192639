"""A strict stand-in for CuPy, over NumPy arrays that it keeps hidden.

It has only the operations listed below, all of which CuPy has. It refuses what CuPy refuses, and
also what CuPy would answer differently from NumPy: float reductions and library functions.
Like CuPy, it takes float32 values below 1.2e-38 as zero wherever it computes or casts.
The launches and waits of CuPy's own operations are estimates from reading its source.
"""

import operator
import threading
import weakref
from functools import partial
from types import SimpleNamespace

import numpy as np

from tests.emulator import machine
from tests.emulator.machine import state

__version__ = "emulated"

_GARBAGE = 0xA5
_UFUNCS = """
    abs absolute add bitwise_and bitwise_not bitwise_or bitwise_xor ceil copysign divide equal floor
    floor_divide greater greater_equal invert isfinite isinf isnan left_shift less less_equal
    logical_and logical_not logical_or logical_xor maximum minimum mod multiply negative not_equal
    power remainder right_shift rint sign signbit sqrt square subtract true_divide trunc
""".split()  # noqa: SIM905
_VIEWS = """
    broadcast_to expand_dims flip moveaxis ravel reshape split squeeze swapaxes transpose
""".split()  # noqa: SIM905
_JOINS = ["concatenate", "stack", "hstack", "vstack", "column_stack"]
# (launches, waits) of everything else.
_COSTS = {
    **dict.fromkeys([*_UFUNCS, "clip", "round", "where", "copy", "copyto", "tile"], (1, 0)),
    "zeros": (0, 0),  # a memset, not a kernel
    **dict.fromkeys(["arange", "ones", "full", "flatten", "fill"], (1, 0)),
    **dict.fromkeys(["zeros_like", "ones_like", "full_like", "take", "searchsorted"], (1, 0)),
    **dict.fromkeys(["diff", "repeat", "ascontiguousarray", "array_equal"], (1, 0)),
    **dict.fromkeys(["sum", "min", "max", "argmin", "argmax", "any", "all"], (2, 0)),
    **dict.fromkeys(["count_nonzero", "take_along_axis", "roll", "append"], (2, 0)),
    **dict.fromkeys(_JOINS, (1, 0)),  # for each array
    "cumsum": (3, 0),
    "pad": (5, 0),
    **dict.fromkeys(["nonzero", "flatnonzero"], (4, 1)),
    **dict.fromkeys(["sort", "argsort", "lexsort"], (8, 1)),
    "bincount": (6, 2),
    "unique": (16, 2),
    **dict.fromkeys(_VIEWS, (0, 0)),
}
_NOT_ON_FLOATS = {"sum", "cumsum", "bincount", "power", "floor_divide", "remainder", "mod"}
# These only move values, or leave the work to Thrust, so they keep denormals unless they cast.
_MOVES = {*_VIEWS, *_JOINS, "where", "copy", "copyto", "tile", "flatten", "fill", "take", "repeat"}
_MOVES |= {"ascontiguousarray", "take_along_axis", "roll", "append", "pad", "full", "full_like"}
_MOVES |= {"sort", "argsort", "lexsort"}
_TAKE_NO_ARRAY = {"arange", "zeros", "ones", "full"}
_METHODS = """
    all any argmax argmin argsort clip copy cumsum fill flatten max min nonzero ravel repeat reshape
    round sort squeeze sum swapaxes take transpose
""".split()  # noqa: SIM905
_FROM_NUMPY = """
    bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 intp dtype
    iinfo finfo inf nan pi newaxis result_type
""".split()  # noqa: SIM905
globals().update({name: getattr(np, name) for name in _FROM_NUMPY})


class _Current(threading.local):
    device = 0

    def __init__(self):
        self.streams = {}


_current = _Current()


class Device:
    pci_bus_id = "none"

    def __init__(self, device=None):
        self.id = _current.device if device is None else device

    def __enter__(self):
        self._before, _current.device = _current.device, self.id
        return self

    def __exit__(self, *_):
        _current.device = self._before

    def synchronize(self):
        get_current_stream().synchronize()


class Stream:
    """Work runs at once, but a copy to the host shows only after a wait."""

    def __init__(self, non_blocking=False):
        self.ptr, self._copies = id(self), []
        self._outer = threading.local()  # as in CuPy, threads may enter one stream at once

    def __enter__(self):
        self._outer.streams = [*getattr(self._outer, "streams", []), get_current_stream()]
        _current.streams[_current.device] = self
        return self

    def __exit__(self, *_):
        _current.streams[_current.device] = self._outer.streams.pop()

    def synchronize(self):
        with machine.lock:
            state.counts.waits += 1
            while self._copies:
                np.copyto(*self._copies.pop())


def get_current_stream():
    if _current.device not in _current.streams:
        _current.streams[_current.device] = Stream()
        _current.streams[_current.device].ptr = 0
    return _current.streams[_current.device]


class Event:
    """The emulator has no clock: no time passes between two events."""

    def record(self):
        pass

    def synchronize(self):
        get_current_stream().synchronize()


class OutOfMemoryError(MemoryError):
    pass


def _count(name, launches, waits=0):
    if launches:
        state.counts.launches[name] += launches
        state.counts.places.add((_current.device, get_current_stream().ptr))
    state.counts.waits += waits


def _release(size):
    with machine.lock:
        state.memory -= size


def _on_device(result):
    """Wrap NumPy's answer, and charge its memory if it is new."""
    if isinstance(result, tuple | list):
        return type(result)(map(_on_device, result))
    if result is None:
        return None
    owner = result = np.asarray(result)
    if result.dtype.kind not in "buifcV":  # bfloat16 is of kind V
        raise TypeError(f"Unsupported dtype {result.dtype}")
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    with machine.lock:
        if id(owner) not in _devices:
            if state.memory + owner.nbytes > state.memory_limit:
                raise OutOfMemoryError(f"Out of memory allocating {owner.nbytes:,} bytes")
            state.memory += owner.nbytes
            state.counts.peak_memory = max(state.counts.peak_memory, state.memory)
            _devices[id(owner)] = _current.device
            weakref.finalize(owner, _devices.pop, id(owner))
            weakref.finalize(owner, _release, owner.nbytes)
    return ndarray(result, _devices[id(owner)])


_devices = {}


def _hidden(value, local=True):
    """The NumPy arrays behind an argument."""
    if isinstance(value, ndarray):
        if local and value._device != _current.device:
            raise ValueError(f"the array is on device {value._device}, not {_current.device}")
        return value._array
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>: upload it first")
    if isinstance(value, tuple | list):
        return type(value)(_hidden(item, local) for item in value)
    return value


def _flushed(value):
    """An argument or result with zeros for its float32 denormals: a copy, if it has any."""
    if isinstance(value, tuple | list):
        return type(value)(map(_flushed, value))
    if isinstance(value, np.ndarray | np.generic) and value.dtype == np.float32:
        denormal = (value != 0) & (np.abs(value) < np.finfo(np.float32).tiny)
        if denormal.any():
            return np.where(denormal, np.copysign(np.float32(0), value), value)
    return value


def _cast(array, dtype):
    """What a kernel of CuPy's stores when it writes the array to one of that dtype."""
    if not isinstance(array, np.ndarray) or array.dtype == dtype:
        return array
    return _flushed(_flushed(array).astype(dtype))


def _computed(name, function, args, kwargs):
    if name in _MOVES:
        if name == "copyto":
            return function(args[0], _cast(args[1], args[0].dtype), *args[2:], **kwargs)
        result = function(*args, **kwargs)
        widened = getattr(result, "dtype", None) == np.float64 and name not in _VIEWS
        return function(*_flushed(args), **kwargs) if widened and name != "sort" else result
    result = function(*_flushed(args), **kwargs)
    if isinstance(result, np.ndarray) and (flushed := _flushed(result)) is not result:
        result[...] = flushed  # in place, since it may be the caller's `out`
    return _flushed(result)


def _apply(name, function, *args, **kwargs):
    if name in _UFUNCS or name in ("where", "clip"):
        if "where" in kwargs or [arg for arg in args if isinstance(arg, tuple | list)]:
            raise TypeError(f"cupy.{name} takes neither lists nor `where`")
    elif name not in _TAKE_NO_ARRAY:
        first = args[0][0] if isinstance(args[0], tuple | list) else args[0]
        if not isinstance(first, ndarray):
            raise TypeError(f"cupy.{name} takes device arrays, not {type(first)}")
    if name in _TAKE_NO_ARRAY and isinstance(args[0], ndarray):
        raise TypeError(f"cupy.{name} takes a size from the host")
    launches, waits = _COSTS[name]
    if name in _JOINS:
        launches = len(args[0])
    if name == "where" and len(args) == 1:
        launches, waits = _COSTS["nonzero"]
    if name == "repeat" and isinstance(args[1], ndarray):
        launches, waits = 6, 2
    if name in ("argsort", "sort"):
        kwargs["kind"] = "stable"
    local = name not in _VIEWS
    hidden = _hidden(args, local)
    options = {key: _hidden(value, local) for key, value in kwargs.items()}
    result = _computed(name, function, hidden, options)
    if name in _NOT_ON_FLOATS and result.dtype.kind == "f":
        raise TypeError(f"cupy.{name} of floats is not bit-identical to NumPy's")
    if name in ("reshape", "ravel") and not np.may_share_memory(result, hidden[0]):
        launches = 1
    if name == "ascontiguousarray" and result is hidden[0]:
        launches = 0
    _count(f"cupy.{name}", launches, waits)
    return _on_device(result)


def _key(key):
    """An index as NumPy takes it, and whether it gathers. CuPy uploads host indices itself."""
    parts = key if isinstance(key, tuple) else (key,)
    parts = [asarray(part) if isinstance(part, np.ndarray | list) else part for part in parts]
    arrays = [part for part in parts if isinstance(part, ndarray)]
    for array in arrays:
        _count("cupy.index", *(_COSTS["nonzero"] if array.dtype == bool else (len(arrays) > 1, 0)))
    return _hidden(tuple(parts)), bool(arrays)


class ndarray:
    __slots__ = ("__weakref__", "_array", "_device")
    __hash__ = None

    def __init__(self, array, device):
        self._array, self._device = array, device

    def __getattr__(self, name):
        if name in ("shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides", "flags"):
            return getattr(self._array, name)
        if name in _METHODS:
            return partial(_apply, name, getattr(np.ndarray, name), self)
        raise AttributeError(f"the stand-in for cupy.ndarray has no {name!r}")

    device = property(lambda self: Device(self._device))
    data = property(lambda self: SimpleNamespace(device_id=self._device))
    _c_contiguous = property(lambda self: self._array.flags.c_contiguous)
    T = property(lambda self: self.transpose())

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        if method != "__call__" or ufunc.__name__ not in _COSTS:
            return NotImplemented
        return _apply(ufunc.__name__, ufunc, *args, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        if function.__name__ not in _COSTS:
            return NotImplemented
        return _apply(function.__name__, function, *args, **kwargs)

    def __dlpack_device__(self):
        return 2, self._device

    def __dlpack__(self, **_):
        raise BufferError("device memory cannot be read from the host")

    def __reduce__(self):
        return asarray, (self.get(),)

    def __repr__(self):
        return f"emulated {self._array!r}"

    def __len__(self):
        return len(self._array)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key):
        key, gathers = _key(key)
        _count("cupy.take", gathers)
        return _on_device(self._array[key if Ellipsis in map(_plain, key) else (*key, ...)])

    def __setitem__(self, key, value):
        (key, scatters), value = _key(key), _hidden(value)
        if isinstance(value, tuple | list):
            raise TypeError("only a device array or a number can be assigned")
        if scatters and len(key) == 1 and key[0].dtype != bool and key[0].ndim:
            # Among equal indices any may win on a GPU: let it not be the one that does in NumPy.
            value = np.broadcast_to(value, key[0].shape + self.shape[1:])[::-1]
            key = key[0][::-1]
        # CuPy copies between like, contiguous arrays with a memcpy, not a kernel.
        _count("cupy.assign", scatters or not _are_alike(self._array[(*key, None)], value))
        _hidden(self)[key] = _cast(value, self.dtype)

    def get(self, *, out=None, blocking=True):
        out = np.empty(self.shape, self.dtype) if out is None else out
        if self.size:
            _count("cupy.copy", not self.flags.c_contiguous)
            state.counts.downloads.append(self.nbytes)
            out.reshape(-1).view(np.uint8)[:] = _GARBAGE
            get_current_stream()._copies.append((out, self._array.copy()))
            if blocking:
                get_current_stream().synchronize()
        return out

    def astype(self, dtype, order="K", copy=True):
        with np.errstate(invalid="raise"):  # a GPU saturates where a CPU does not
            result = _cast(_hidden(self), dtype).astype(dtype, order=order, copy=copy)
        _count("cupy.astype", result is not self._array)
        return _on_device(result)

    def view(self, dtype):
        return _on_device(self._array.view(dtype))


def _are_alike(target, value):
    if not isinstance(value, np.ndarray) or target.dtype != value.dtype:
        return False
    return target.size == value.size and target.flags.c_contiguous and value.flags.c_contiguous


def _plain(part):
    return None if isinstance(part, np.ndarray) else part


def _add_operators():
    names = {"sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"}
    names |= {"floordiv": "floor_divide", "lshift": "left_shift", "rshift": "right_shift"}
    names |= {"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"}
    for short, name in {"add": "add", "mod": "mod", **names}.items():
        call = partial(_apply, name, getattr(np, name))
        setattr(ndarray, f"__{short}__", lambda a, b, call=call: call(a, b))
        setattr(ndarray, f"__r{short}__", lambda a, b, call=call: call(b, a))
        setattr(ndarray, f"__i{short}__", lambda a, b, call=call: call(a, b, out=a))
    names = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"}
    names |= {"ge": "greater_equal", "neg": "negative", "abs": "abs", "invert": "invert"}
    for short, name in names.items():
        call = partial(_apply, name, getattr(np, name))
        setattr(ndarray, f"__{short}__", lambda *operands, call=call: call(*operands))
    for name in ("__bool__", "__int__", "__float__", "item", "tolist", "tobytes"):
        setattr(ndarray, name, lambda a, name=name: operator.methodcaller(name)(a.get()))


def empty(shape, dtype=float):
    _hidden(shape)
    result = np.empty(shape, dtype)
    result.reshape(-1).view(np.uint8)[:] = _GARBAGE
    return _on_device(result)


def empty_like(a, dtype=None):
    return empty(_hidden(a).shape, dtype or a.dtype)


def asarray(a, dtype=None, order=None, *, blocking=False):
    if isinstance(a, ndarray):
        if a._device != _current.device:
            a = _on_device(a._array.copy())
        return a.astype(dtype or a.dtype, order=order or "K", copy=False)
    if isinstance(a, tuple | list) and a and isinstance(a[0], ndarray):
        return __getattr__("stack")(a)
    result = np.array(a, dtype, order=order or "K")
    state.counts.uploads.append(result.nbytes)
    state.counts.waits += blocking
    return _on_device(result.astype(result.dtype.newbyteorder("="), copy=False))


def array(a, dtype=None):
    return asarray(a, dtype).copy() if isinstance(a, ndarray) else asarray(a, dtype)


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def from_dlpack(producer):
    """Tests stand in for other libraries with an object that has an emulated array `inside`."""
    return producer.inside


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None, total_bytes=lambda: state.memory)


class RawKernel:
    shared_size_bytes = 0  # the static part, which NVRTC's tests check

    def __init__(self, code, name, options=()):
        self.code, self.name, self._granted = code, name, {}

    def compile(self):
        """The emulator builds a kernel when it first runs."""

    @property
    def max_dynamic_shared_size_bytes(self):
        return self._granted.get(_current.device, 48 << 10)

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, size):
        if size > state.shared_limit:
            raise RuntimeError(f"CUDA_ERROR_INVALID_VALUE: no block has {size} shared bytes")
        self._granted[_current.device] = size

    def __call__(self, grid, block, args, *, shared_mem=0):
        if shared_mem > min(self.max_dynamic_shared_size_bytes, state.shared_limit):
            raise RuntimeError(f"CUDA_ERROR_INVALID_VALUE: {shared_mem} bytes were not granted")
        _count(self.name, 1)
        machine.run(self.code, self.name, grid, block, _hidden(args), shared_mem)


def __getattr__(name):
    if name not in _COSTS or name in ("fill", "flatten"):
        raise AttributeError(
            f"the stand-in for CuPy has no {name!r}: if CuPy has it, and it gives the same bits "
            f"as NumPy's, list it in {__file__}"
        )
    return partial(_apply, name, getattr(np, name))


_add_operators()
cuda = SimpleNamespace(
    Device=Device,
    Stream=Stream,
    Event=Event,
    get_elapsed_time=lambda start, end: 0.0,
    get_current_stream=get_current_stream,
    alloc_pinned_memory=bytearray,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(
        getDevice=lambda: _current.device,
        cudaDevAttrMultiProcessorCount=16,
        cudaDevAttrMaxSharedMemoryPerBlockOptin=97,
        deviceGetAttribute=lambda attribute, _: {16: 4, 97: state.shared_limit}[attribute],
        getDeviceCount=lambda: 2,
        driverGetVersion=lambda: 0,
        getDeviceProperties=lambda _: {
            "name": b"emulator on the CPU",
            **dict.fromkeys(["major", "minor", "totalGlobalMem"], 0),
        },
    ),
)
