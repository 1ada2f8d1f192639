"""A small network that turns a backbone's tokens into class scores. It needs the extra `dino`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

POINTS = 4  # scored along each side of a patch
DETAIL = 2 * POINTS  # pixels of the photo that the head sees along that side

_HIDDEN, _FINE = 192, 16  # channels for each patch, and for each point
_CROP = 14  # patches along a side of each training example
_CROPS_IN_A_STEP = 16
_LEARNING_RATE, _WEIGHT_DECAY, _DROPOUT = 3e-3, 0.05, 0.15


class Example(NamedTuple):
    """A training photo of h × w patches."""

    tokens: Tensor  # (h, w, width) float16
    detail: Tensor  # (DETAIL h, DETAIL w, 3) float16: the normalised photo
    classes: Tensor  # (POINTS h, POINTS w) uint8
    weights: Tensor  # the same shape, float16; 0 for void


class Head(nn.Module):  # type: ignore[misc]
    """Mixes the tokens of neighbouring patches, and spreads each patch over its points. There, the
    photo's own pixels show where in the patch an edge lies."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.narrow = nn.Linear(width, _HIDDEN)
        self.mixers = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(_HIDDEN, _HIDDEN, 3, padding=1, groups=_HIDDEN),
                nn.Conv2d(_HIDDEN, _HIDDEN, 1),
                nn.GELU(),
            )
            for _ in range(2)
        )
        self.spread = nn.Sequential(
            nn.Conv2d(_HIDDEN, POINTS**2 * _FINE, 1), nn.PixelShuffle(POINTS)
        )
        self.edges = nn.Conv2d(3, _FINE, 4, stride=2, padding=1)
        self.decide = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(_FINE, _FINE, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(_FINE, n_classes, 1),
        )
        self.prior = nn.Conv2d(_HIDDEN, n_classes, 1)

    def forward(self, tokens: Tensor, detail: Tensor, kept: Tensor | None = None) -> Tensor:
        """(n, K, POINTS h, POINTS w) log odds. In training, `kept` scales each token's features."""
        scale = 1 / self.deviation if kept is None else kept / self.deviation
        patches = functional.gelu(self.narrow((tokens - self.mean) * scale)).permute(0, 3, 1, 2)
        for mixer in self.mixers:
            patches = patches + mixer(patches)
        points = self.spread(patches) + self.edges(detail.float().permute(0, 3, 1, 2))
        coarse = functional.interpolate(self.prior(patches), scale_factor=POINTS, mode="bilinear")
        scores: Tensor = coarse + self.decide(points)
        return scores


def fit_head(
    examples: Sequence[Example],
    n_classes: int,
    steps: int,
    device: torch.device,
    on_step: Callable[[], object],
) -> Head:
    """Train on random crops of the examples, which stay on the host."""
    chance = torch.Generator().manual_seed(0)
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers go on as they were
        torch.default_generator.manual_seed(0)
        head = Head(examples[0].tokens.shape[2], n_classes)
    some = examples[:: 1 + len(examples) // 100]
    sample = torch.cat([example.tokens[::4, ::4].flatten(0, 1) for example in some]).float()
    head.mean, head.deviation = sample.mean(dim=0), sample.std(dim=0, correction=0) + 1e-3
    head.to(device, memory_format=torch.channels_last)

    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    for step in range(steps):
        warming, cooling = min(1, 20 * (step + 1) / steps), 1 - step / steps
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * warming * cooling
        picked = torch.randint(len(examples), (_CROPS_IN_A_STEP,), generator=chance).tolist()
        crops = [_random_crop(examples[index], chance) for index in picked]
        tokens, detail, classes, weights = (
            torch.stack(part).to(device) for part in zip(*crops, strict=True)
        )
        kept = torch.rand((len(crops), 1, 1, tokens.shape[3]), generator=chance) >= _DROPOUT
        scores = head(tokens, detail, kept.to(device) / (1 - _DROPOUT))
        losses = functional.cross_entropy(scores, classes.long(), reduction="none")
        optimiser.zero_grad()
        (losses * weights).mean().backward()
        optimiser.step()
        on_step()
    head.cpu().eval()
    return head


def _random_crop(example: Example, chance: torch.Generator) -> Example:
    """_CROP patches a side. It is drawn as if it could hang over the edges, and then pushed in, so
    that a photo's edges are not seen too rarely. A photo that is smaller is filled up with void."""
    corner = []
    for side in example.tokens.shape[:2]:
        start = int(
            torch.randint(-_CROP // 3, max(side - _CROP, 0) + _CROP // 3 + 1, (), generator=chance)
        )
        corner.append(max(min(start, side - _CROP), 0))
    (top, left), parts = corner, []
    for whole, scale in zip(example, (1, DETAIL, POINTS, POINTS), strict=True):
        part = whole[top * scale :, left * scale :][: _CROP * scale, : _CROP * scale]
        if part.shape[:2] != (_CROP * scale, _CROP * scale):
            filled = part.new_zeros((_CROP * scale, _CROP * scale, *part.shape[2:]))
            filled[: part.shape[0], : part.shape[1]] = part
            part = filled
        parts.append(part)
    return Example(*parts)
