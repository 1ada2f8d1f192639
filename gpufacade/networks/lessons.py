"""What a head is trained on and starts from, as NumPy arrays."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.networks.head import CLASS_LAYERS, DETAIL, LOOKS, POINTS, Shapes
from gpufacade.networks.layers import Weights

_CROP = 14  # patches along a side of each training example
_CROPS_IN_A_STEP = 16
_ON_PICKED = 0.6  # the share of crops that lie around a patch of the second look
_NEW_CLASS_PACE = 300
_CLASS_WEIGHTS = [f"{layer}.{part}" for layer in CLASS_LAYERS for part in ("weight", "bias")]


class Taps(NamedTuple):
    """For each of h × w patches, k tokens, and how much each counts."""

    rows: NDArray[np.int32]
    shares: NDArray[np.float32]


class Sight(NamedTuple):
    """What `head.log_odds` takes, for one picture."""

    detail: NDArray[np.uint8]  # (DETAIL h, DETAIL w, 3)
    taps: Taps
    tokens: list[NDArray[np.float16]]  # for each look, the last one first


class Example(NamedTuple):
    """A training photo of h × w patches, on the host."""

    sight: Sight
    labels: NDArray[np.int16]  # (POINTS h, POINTS w); -1 for void
    weights: NDArray[np.float16]  # the same shape


class Lesson(NamedTuple):
    steps: int
    rate: float  # of learning, at its peak
    # (labels + 1, classes): what each label, and then void, may mean. Where it may mean several
    # classes, the head that training starts from shares it out among them.
    meanings: NDArray[np.bool_]
    windows: list[int]  # the classes whose overlap with the truth is to be raised most
    new_classes: Sequence[int] = ()  # which a head that goes on has still to learn


def first_weights(shapes: Shapes, examples: Sequence[Example]) -> dict[str, NDArray[np.float32]]:
    """Random layers, and the means and deviations of the examples' tokens."""
    chance, weights = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        layer = name.rpartition(".")[0]
        if matrix := shapes.get(f"{layer}.weight"):
            reach = 1 / math.sqrt(math.prod(matrix[1:]))
            weights[name] = chance.uniform(-reach, reach, shape).astype(np.float32)
    some = [example.sight.tokens for example in examples[:: 1 + len(examples) // 100]]
    for look, tokens in zip(LOOKS, zip(*some, strict=True), strict=False):
        sample = np.concatenate([own[::8] for own in tokens]).astype(np.float32)
        weights[f"{look}tokens.mean"] = sample.mean(axis=0)
        weights[f"{look}tokens.deviation"] = sample.std(axis=0) + 1e-3
    return weights


def with_classes(weights: Weights, places: Sequence[int], n_classes: int) -> Weights:
    """A head with its classes at those places among more. The others start without any weight."""
    widened = dict(weights)
    for name in _CLASS_WEIGHTS:
        widened[name] = np.zeros((n_classes, *weights[name].shape[1:]), np.float32)
        widened[name][places] = weights[name]
    return widened


def paces(weights: Weights, new_classes: Sequence[int]) -> Weights:
    """Factors for the rate of learning. What a head knows must change slowly, and would be lost
    by the time that it had learnt a new class at the same rate."""
    factors = {name: np.ones_like(it) for name, it in weights.items()}
    for name in _CLASS_WEIGHTS:
        factors[name][list(new_classes)] = _NEW_CLASS_PACE
    return factors


def random_batch(examples: Sequence[Example], chance: np.random.Generator) -> list[NDArray[Any]]:
    """Of random crops: the labels, their weights, and then the inputs of `head.log_odds`."""
    picked = chance.integers(len(examples), size=_CROPS_IN_A_STEP)
    return _batch([_random_crop(examples[index], chance) for index in picked])


def _random_crop(example: Example, chance: np.random.Generator) -> Example:
    """_CROP patches a side, around a random patch and pushed inside the photo. A photo that is
    smaller is filled up with patches that count for nothing."""
    (detail, taps, tokens), labels, weights = example
    is_candidate = (taps.shares[..., 0] > 0) | (chance.random() > _ON_PICKED)
    middle = chance.choice(np.argwhere(is_candidate))
    top, left = np.minimum(middle - _CROP // 2, np.subtract(is_candidate.shape, _CROP)).clip(0)

    def cropped(whole: NDArray[Any], scale: int = 1) -> NDArray[Any]:
        part = whole[top * scale :, left * scale :][: _CROP * scale, : _CROP * scale]
        filled = np.zeros((_CROP * scale, _CROP * scale, *part.shape[2:]), part.dtype)
        filled[: part.shape[0], : part.shape[1]] = part
        return filled

    sight = Sight(cropped(detail, DETAIL), Taps(*map(cropped, taps)), tokens)
    return Example(sight, cropped(labels, POINTS), cropped(weights, POINTS))


def _batch(crops: Sequence[Example]) -> list[NDArray[Any]]:
    """Each look's table holds only the tokens that the crops use."""
    sights, labels, weights = zip(*crops, strict=True)
    rows, shares = (np.stack(part) for part in zip(*(sight.taps for sight in sights), strict=True))
    new_rows, tables, taken = np.zeros_like(rows), [], 0
    for look in range(len(sights[0].tokens)):
        parts = []
        for place, sight in enumerate(sights):
            own = rows[place] - sum(map(len, sight.tokens[:look]))
            is_here = (own >= 0) & (own < len(sight.tokens[look])) & (shares[place] > 0)
            used, new = np.unique(own[is_here], return_inverse=True)
            new_rows[place][is_here] = taken + new
            taken += len(used)
            parts.append(sight.tokens[look][used])
        tables.append(np.concatenate(parts))
    detail = np.stack([sight.detail for sight in sights])
    return [np.stack(labels), np.stack(weights), detail, new_rows, shares, *tables]
