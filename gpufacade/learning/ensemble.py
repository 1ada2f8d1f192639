"""What stumps and trees share: checks of their training input and of their stored arrays."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpufacade.errors import InputError, ModelError


class Ensemble:
    """The base of `Stumps` and `Trees`: a dataclass whose fields are saved as named arrays."""

    n_features: int

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Everything that `from_arrays` needs."""
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}  # type: ignore[arg-type]

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild what `to_arrays` stored. Raises a ModelError if it is not safe to score with."""
        found: dict[str, Any] = {}
        for field in fields(cls):  # type: ignore[arg-type]
            if field.name not in arrays:
                raise ModelError(f"the classifier is damaged: it lacks `{field.name}`")
            array = np.array(arrays[field.name], order="C")
            if field.type is int:
                require(array.ndim == 0 and array.dtype.kind == "i" and array > 0, field.name)
            found[field.name] = int(array) if field.type is int else array
        ensemble = cls(**found)
        ensemble.check()
        return ensemble

    def check(self) -> None:
        """Raise a ModelError unless the arrays fit one another."""
        raise NotImplementedError


def require(holds: Any, name: str) -> None:
    if not holds:
        raise ModelError(f"the classifier is damaged: `{name}` has a wrong shape, type or value")


def check_splits(features: NDArray[Any], thresholds: NDArray[Any], n_features: int) -> None:
    require(features.dtype == np.int32 and features.ndim == 2, "features")
    require(((features >= 0) & (features < n_features)).all(), "features")
    require(thresholds.dtype == np.float32 and thresholds.shape == features.shape, "thresholds")
    require(np.isfinite(thresholds).all(), "thresholds")


def checked_labels(labels: NDArray[Any], n_rows: int) -> NDArray[np.int32]:
    if labels.shape != (n_rows,) or labels.dtype.kind not in "bui":
        raise InputError(
            f"the labels must be {n_rows} integers, not {labels.dtype} of shape {labels.shape}"
        )
    return labels.astype(np.int32)


def checked_weights(weights: NDArray[Any] | None, n_rows: int) -> NDArray[np.float64]:
    if weights is None:
        return np.ones(n_rows)
    if weights.shape != (n_rows,):
        raise InputError(f"the weights must have shape ({n_rows},), not {weights.shape}")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("the weights must be finite and not negative")
    if not weights.any():
        raise InputError("the weights are all zero")
    return weights.astype(np.float64)
