"""Train a head. It needs the extra `dino`."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gpufacade import backend
from gpufacade.networks.head import log_odds
from gpufacade.networks.layers import PIXEL_LEVELS, Weights
from gpufacade.networks.lessons import Example, Lesson, paces, random_batch
from gpufacade.networks.on_torch import Tensors, using_torch
from gpufacade.networks.runtimes import is_on_gpu

_WEIGHT_DECAY, _DROPOUT = 0.05, 0.3
_FEW_POINTS = 50  # so that crops with hardly a window count for little


def fit_head(
    start: Weights,
    examples: Sequence[Example],
    lesson: Lesson,
    on_step: Callable[[], object],
) -> dict[str, NDArray[np.float32]]:
    """Go on from those weights, on random crops of the examples."""
    chance = np.random.default_rng(0)
    device = torch.from_dlpack(backend.xp.zeros(1)).device if is_on_gpu() else "cpu"
    with using_torch(), torch.enable_grad():
        given = {n: torch.tensor(it, device=device) for n, it in {**start, **PIXEL_LEVELS}.items()}
        # Adam moves all numbers about equally far, so a weight is learnt in units of its pace.
        units = {
            name: torch.tensor(pace, device=device)
            for name, pace in paces(start, lesson.new_classes).items()
            if name.endswith((".weight", ".bias"))
        }
        learnt = {name: (given[name] / unit).requires_grad_() for name, unit in units.items()}
        meanings = torch.tensor(lesson.meanings, device=device)
        is_ambiguous = (lesson.meanings.sum(axis=1) > 1).any()
        optimiser = torch.optim.AdamW(learnt.values(), weight_decay=_WEIGHT_DECAY, fused=True)
        for step in range(lesson.steps):
            warming, cooling = min(1, 20 * (step + 1) / lesson.steps), 1 - step / lesson.steps
            optimiser.param_groups[0]["lr"] = lesson.rate * warming * cooling
            batch = random_batch(examples, chance)
            labels, weights, *inputs = (torch.from_numpy(part).to(device) for part in batch)
            targets = meanings[labels.long()].permute(0, 3, 1, 2).float()
            if is_ambiguous:
                odds = log_odds(Tensors(given), *inputs)
                targets = (odds - 1e4 * (1 - targets)).softmax(dim=1)
            current = {name: it * units[name] for name, it in learnt.items()}
            odds = log_odds(Tensors(given | current | _dropped(given, chance)), *inputs)
            optimiser.zero_grad()
            _loss(odds, targets, weights, lesson.windows).backward()
            optimiser.step()
            on_step()
    return {**start, **{n: (it.detach() * units[n]).cpu().numpy() for n, it in learnt.items()}}


def _loss(odds: Tensor, targets: Tensor, weights: Tensor, windows: list[int]) -> Tensor:
    """The cross-entropy, less the windows' intersection over union."""
    logarithms = odds.log_softmax(dim=1)
    entropy = -((logarithms * targets).sum(dim=1) * weights).mean()
    found = logarithms[:, windows].exp().sum(dim=1)[weights > 0]
    true = targets[:, windows].sum(dim=1)[weights > 0]
    both, either = (found * true).sum(), (found + true - found * true).sum()
    return entropy - (both + _FEW_POINTS) / (either + _FEW_POINTS)


def _dropped(weights: dict[str, Tensor], chance: np.random.Generator) -> dict[str, Tensor]:
    """Dropout of the tokens' features: one that is divided by an infinite deviation is 0."""
    return {
        name: it * it.new_tensor(np.where(chance.random(len(it)) < _DROPOUT, np.inf, 1 - _DROPOUT))
        for name, it in weights.items()
        if name.endswith("tokens.deviation")
    }
