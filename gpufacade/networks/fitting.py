"""Train a head. It needs the extra `dino`."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gpufacade.networks.head import DETAIL, LOOKS, POINTS, Shapes, log_odds
from gpufacade.networks.layers import PIXEL_LEVELS, Weights
from gpufacade.networks.looks import Sight
from gpufacade.networks.on_torch import Tensors, using_torch

_CROP = 14  # patches along a side of each training example
_CROPS_IN_A_STEP = 16
_ON_PICKED = 0.6  # the share of crops that lie around a patch of the second look
_WEIGHT_DECAY, _DROPOUT = 0.05, 0.3


class Example(NamedTuple):
    """A training photo of h × w patches, on the host."""

    sight: Sight  # with its tokens as float16
    labels: NDArray[np.int16]  # (POINTS h, POINTS w); -1 for void
    weights: NDArray[np.float16]  # the same shape


class Lesson(NamedTuple):
    steps: int
    rate: float  # of learning, at its peak
    # (labels + 1, classes): what each label, and then void, may mean. Where it may mean several
    # classes, the head that training starts from shares it out among them.
    meanings: NDArray[np.bool_]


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


def fit_head(
    start: Weights,
    examples: Sequence[Example],
    lesson: Lesson,
    device: str,
    on_step: Callable[[], object],
) -> dict[str, NDArray[np.float32]]:
    """Go on from those weights, on random crops of the examples."""
    chance = np.random.default_rng(0)
    with using_torch(), torch.enable_grad():
        given = {n: torch.tensor(it, device=device) for n, it in {**start, **PIXEL_LEVELS}.items()}
        learnt = {
            name: weights.clone().requires_grad_()
            for name, weights in given.items()
            if name.endswith((".weight", ".bias"))
        }
        meanings = torch.tensor(lesson.meanings, device=device)
        is_ambiguous = (lesson.meanings.sum(axis=1) > 1).any()
        optimiser = torch.optim.AdamW(learnt.values(), weight_decay=_WEIGHT_DECAY, fused=True)
        for step in range(lesson.steps):
            warming, cooling = min(1, 20 * (step + 1) / lesson.steps), 1 - step / lesson.steps
            optimiser.param_groups[0]["lr"] = lesson.rate * warming * cooling
            picked = chance.integers(len(examples), size=_CROPS_IN_A_STEP)
            batch = _batch([_random_crop(examples[index], chance) for index in picked])
            labels, weights, *inputs = (torch.from_numpy(part).to(device) for part in batch)
            targets = meanings[labels.long()].permute(0, 3, 1, 2).float()
            if is_ambiguous:
                odds = log_odds(Tensors(given), *inputs)
                targets = (odds - 1e4 * (1 - targets)).softmax(dim=1)
            odds = log_odds(Tensors(given | learnt | _dropped(given, chance)), *inputs)
            losses = -(odds.log_softmax(dim=1) * targets).sum(dim=1)
            optimiser.zero_grad()
            (losses * weights).mean().backward()
            optimiser.step()
            on_step()
    return {**start, **{name: it.detach().cpu().numpy() for name, it in learnt.items()}}


def _dropped(weights: dict[str, Tensor], chance: np.random.Generator) -> dict[str, Tensor]:
    """Dropout of the tokens' features: one that is divided by an infinite deviation is 0."""
    return {
        name: it * it.new_tensor(np.where(chance.random(len(it)) < _DROPOUT, np.inf, 1 - _DROPOUT))
        for name, it in weights.items()
        if name.endswith("tokens.deviation")
    }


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

    sight = Sight(cropped(detail, DETAIL), taps._make(map(cropped, taps)), tokens)
    return Example(sight, cropped(labels, POINTS), cropped(weights, POINTS))


def _batch(crops: Sequence[Example]) -> list[NDArray[Any]]:
    """The labels, their weights, and the inputs of `log_odds` with only the tokens that they use."""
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
