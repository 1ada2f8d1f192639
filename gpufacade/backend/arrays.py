"""Take in callers' arrays, check them, and answer in kind."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import MAX_PIXELS, MAX_SIDE, Array
from gpufacade.backend.stacks import Stack
from gpufacade.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_DLPACK_HOST_DEVICES = (1, 3)  # kDLCPU, and kDLCUDAHost for pinned memory


def on_device(array: Any) -> bool:
    """Whether the array lives on a GPU."""
    return (
        hasattr(array, "__dlpack_device__")
        and array.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES
    )


def view(array: Any, name: str) -> Array:
    """A NumPy or CuPy view of a caller's array, which stays where it is."""
    if getattr(array, "requires_grad", False):
        raise InputError(f"{name} needs gradients: pass {name}.detach()")
    try:
        found = backend.device.adopt(array) if on_device(array) else _host_view(array)
    except InputError:
        raise
    except (TypeError, ValueError, BufferError, NotImplementedError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from error
    if not _holds_real_numbers(found.dtype):
        if "float" in found.dtype.name:
            raise InputError(
                f"{name} has dtype {found.dtype.name}, which NumPy itself does not have: "
                f"pass {name}.astype('float32'), or {name}.float()"
            )
        what = f"dtype {found.dtype}" if found.ndim else type(array).__name__
        raise InputError(f"{name} must be an array of real numbers, not {what}")
    return found if found.dtype.isnative else found.astype(found.dtype.newbyteorder("="))


def _host_view(array: Any) -> NDArray[Any]:
    if not hasattr(array, "__dlpack__") or hasattr(array, "__array__"):
        return np.asarray(array)
    try:
        return np.from_dlpack(array)
    except RuntimeError as error:  # how NumPy refuses a dtype that it does not have
        raise TypeError(error) from error


def _holds_real_numbers(dtype: np.dtype[Any]) -> bool:
    """The kind alone does not tell: an extension's 8-bit float may call itself a float too."""
    return dtype.kind in "buif" and issubclass(dtype.type, np.bool_ | np.integer | np.floating)


def to_numpy(array: Any) -> NDArray[Any]:
    """Any host or device array as a NumPy array.

    Parameters
    ----------
    array : NumPy or CuPy array, or anything with DLPack
        One on the host is not copied.

    Examples
    --------
    >>> import gpufacade as gf
    >>> gf.to_numpy(gf.label([[7, 0, 7]]))
    array([[1, 0, 2]], dtype=int32)
    """
    array = view(array, "array")
    return backend.device.download(array)[0] if on_device(array) else np.asarray(array)


def in_kind(result: Array, *given: Any) -> Array:
    """The result on the device if any of the given arrays was there, else on the host."""
    return result if any(map(on_device, given)) else backend.device.download(result)[0]


def pictures_in_kind(
    stacks: Sequence[tuple[Stack, Sequence[Any]]], borrowed: bool = False
) -> list[list[Array]]:
    """`in_kind` for the pictures of stacks, each of which comes with what was given for each.

    It takes one download for a stack, and one wait at most. From a GPU, each picture gets its own
    memory, unless it is only `borrowed`: see `download`.
    """
    stay = [list(map(on_device, given)) for _, given in stacks]
    wanted = [stack.values for (stack, _), own in zip(stacks, stay, strict=True) if not all(own)]
    fetched, found = iter(backend.device.download(*wanted, borrowed=True)), []
    for (stack, _), own in zip(stacks, stay, strict=True):
        there = stack.pictures() if any(own) else []
        here = [] if all(own) else stack.frames.split(next(fetched))
        pictures = [(there if stays else here)[place] for place, stays in enumerate(own)]
        needs_copies = on_device(stack.values) and not borrowed
        found.append([it.copy() for it in pictures] if needs_copies else pictures)
    return found


def on_callers_device(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a public function run on the GPU that holds its arguments."""

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with backend.device.holding(*filter(on_device, (*args, *kwargs.values()))):
            return function(*args, **kwargs)

    return wrapper


def check_size(shape: tuple[int, ...], name: str) -> None:
    """Refuse a plane that is empty or past the limits."""
    height, width = shape[:2]
    if 0 in shape:
        raise InputError(f"{name} is empty: its shape is {shape}")
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise InputError(
            f"{name} is {width}×{height} pixels; the limits are {MAX_PIXELS:,} pixels "
            f"and {MAX_SIDE:,} a side"
        )


def checked_image(image: Any, name: str = "image") -> Array:
    """An (H, W, 3) uint8 image, where the given one is: a view, if that is uint8 too.

    Floats count from 0 to 1 and uint16 to 65,535, as in scikit-image and cuCIM. For anything else
    the error names the conversion.
    """
    image = view(image, name)
    shape = tuple(image.shape)
    if len(shape) != 3 or shape[2] != 3:
        if len(shape) == 2:
            cure = f": for a grey image pass np.dstack([{name}] * 3)"
        elif len(shape) == 3 and shape[0] == 3:
            cure = f": for channels first pass {name}.transpose(1, 2, 0), or .permute(1, 2, 0)"
        elif len(shape) == 3 and shape[2] == 4:
            cure = f": to drop the alpha channel pass {name}[..., :3]"
        else:
            cure = ""
        raise InputError(f"{name} must have shape (H, W, 3), not {shape}{cure}")
    check_size(shape, name)
    if image.dtype == np.uint8:
        return image
    with backend.device.holding(image) if on_device(image) else nullcontext():
        return _as_bytes(image, name)


def _as_bytes(image: Array, name: str) -> Array:
    """Refuses values that do not fit their dtype's range, since their scale would be a guess."""
    is_float = image.dtype.kind == "f"
    if not is_float and image.dtype != np.uint16:
        raise InputError(
            f"{name} must have dtype uint8, uint16 or float, not {image.dtype}: "
            f"scale it to 0..255 and pass {name}.astype('uint8')"
        )
    low, high = float(image.min()), float(image.max())  # waits for the device
    # Filters overshoot by rounding: floats may be off by less than half a level.
    if not (-0.5 < 255 * low <= 255 * high < 255.5 if is_float else not 0 < high <= 255):
        found = "NaN" if low != low or high != high else f"values from {low:g} to {high:g}"
        raise InputError(
            f"a {image.dtype} {name} must count from 0 to {1 if is_float else '65,535'}, but has "
            f"{found}: for values in 0..255 pass {name}.round().astype('uint8')"
        )
    levels = image.astype(np.result_type(image.dtype, np.float32), copy=False)
    return (levels * 255 if is_float else levels / 257).round().clip(0, 255).astype(np.uint8)


def checked_plane(plane: Any, name: str) -> Array:
    """A view of an (H, W) array."""
    plane = view(plane, name)
    if plane.ndim != 2:
        raise InputError(f"{name} must have shape (H, W), not {tuple(plane.shape)}")
    check_size(tuple(plane.shape), name)
    return plane


def checked_labels(labels: Any, name: str) -> Array:
    """An (H, W) array of integers; booleans become 0 and 1."""
    labels = checked_plane(labels, name)
    if labels.dtype.kind not in "bui":
        raise InputError(
            f"{name} must hold integers, not {labels.dtype}: pass {name}.astype('int32')"
        )
    return labels.astype(np.uint8) if labels.dtype.kind == "b" else labels
