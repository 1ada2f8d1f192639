"""A frozen network's tokens, scored by a small head, and averaged over watershed regions."""

import os
import re
import zlib
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from gpufacade import backend
from gpufacade.backend.contract import MAX_SIGMA
from gpufacade.backend.stacks import Frames, Stack, nearest
from gpufacade.execution.runner import Job, as_computed, run
from gpufacade.facades.objects import WindowScores
from gpufacade.features.backbone import PATCH, Identity, find_backbone, normalised
from gpufacade.features.backbone import identify as identify  # for `train`
from gpufacade.features.exposure import evened
from gpufacade.features.tensors import as_array, as_tensor, using_torch
from gpufacade.geometry.resizing import resized
from gpufacade.learning.chance import draws
from gpufacade.learning.head import DETAIL, POINTS, Example, Head, fit_head
from gpufacade.models.corpus import Corpus, TrainingPhoto, counter
from gpufacade.models.model_file import Arrays, is_whole, prefixed, require, under
from gpufacade.models.presets.variants import Original, point_weights, variants
from gpufacade.regions.partition import partitions

WORKING_PIXELS = 290_000
MAX_PHOTOS = 1200  # and copies of photos: the tokens of each take about 4 MB

_SIGMA = 1.4
_REGION_WEIGHT = 50  # percent of the final score
_MAP_STEP = 2  # pixels for each score, along a side
_RARITY = 0.2  # a class weighs its share of the pixels to minus this power
_COPIES = 300  # of all photos together, where that allows two to four of each
_PATCHES_FOR_A_STEP, _LEAST_STEPS = 500, 100


class Labeller:
    side_step = PATCH
    window_scores = WindowScores(least=0.6, sure=0.68)

    def __init__(self, settings: dict[str, Any], arrays: Arrays, n_classes: int) -> None:
        self._sigma: float = settings["sigma"]
        self._region_weight: int = settings["region_weight"]
        require(0 < self._sigma <= MAX_SIGMA and is_whole(self._region_weight, 0, 100), "pooling")
        identity = Identity(**settings["backbone"])
        require(re.fullmatch("[0-9a-f]{64}", identity.sha256), "backbone")
        self._backbone = find_backbone(identity)
        self._weights = {
            name: torch.tensor(array, dtype=torch.float32)
            for name, array in under("head", arrays).items()
        }
        require(all(weights.isfinite().all() for weights in self._weights.values()), "head")
        self._n_classes = n_classes
        self._heads: dict[torch.device, Head] = {}
        self._head_on(torch.device("cpu"))  # which checks the weights' shapes

    def scores(self, images: Stack) -> Stack:
        xp, images = backend.xp, evened(images)
        points, maps = self._shares_at_points(images), images.frames.in_cells(_MAP_STEP)
        regions = partitions(images, [self._sigma])
        means = backend.tallies.totals(regions, points) // regions.areas[:, None]
        places = backend.resize.nearest_pixels(images.frames, maps, False)
        pooled = xp.take(means, xp.take(regions.labels[0], places) - 1, axis=0)
        own = resized(points, maps, cubic=False).values.astype(np.int32)
        blend = own + ((pooled - own) * self._region_weight + 50) // 100
        return Stack(maps, blend.astype(np.uint8))

    def _shares_at_points(self, images: Stack) -> Stack:
        """The head's probabilities out of 255. Images of one shape go through it together."""
        shapes = images.frames.shapes
        found: dict[int, torch.Tensor] = {}
        with using_torch(), torch.no_grad():
            pictures = images.frames.split(as_tensor(images.values))
            for shape in dict.fromkeys(shapes):
                places = [place for place, own in enumerate(shapes) if own == shape]
                pixels = normalised(torch.stack([pictures[place] for place in places]))
                head = self._head_on(pixels.device)
                odds = head(self._backbone.tokens(pixels), _detail(pixels))
                shares = (odds.softmax(dim=1) * 255).round().byte().permute(0, 2, 3, 1)
                found |= dict(zip(places, shares, strict=True))
            in_order = [found[place] for place in range(len(shapes))]
            values = torch.cat([shares.flatten(0, 1) for shares in in_order])
            return Stack(Frames(shares.shape for shares in in_order), as_array(values))

    def _head_on(self, device: torch.device) -> Head:
        if device not in self._heads:
            with torch.device("meta"):  # no random weights are drawn, only to be replaced
                head = Head(self._backbone.width, self._n_classes)
            head.load_state_dict(self._weights, assign=True)
            self._heads[device] = head.to(device).eval()
        return self._heads[device]


def _detail(pixels: torch.Tensor) -> torch.Tensor:
    """Normalised (n, 3, H, W) images as the head sees them."""
    size = [side // PATCH * DETAIL for side in pixels.shape[2:]]
    smaller = functional.interpolate(pixels, size, mode="bilinear", antialias=True)
    return smaller.permute(0, 2, 3, 1).half()


def fit(corpus: Corpus, backbone: Identity) -> tuple[int, dict[str, Any], Arrays]:
    """The working pixels, the settings and the arrays of a model."""
    pixels, photos = min(WORKING_PIXELS, 3 * corpus.median_pixels), len(corpus.photos)
    copies = min(max(_COPIES // photos, 2), 4, MAX_PHOTOS // photos)
    class_weights = np.maximum(corpus.shares, 0.005) ** -_RARITY
    describe = partial(_examples, backbone, pixels, copies, class_weights)
    job = Job("Network", partial(_load, corpus.numbers), describe, as_computed)
    described = run(job, corpus.photos, scheduler=corpus.scheduler, progress=corpus.progress)
    examples = [example for _, own in described for example in own]

    patches = sum(example.tokens[..., 0].numel() for example in examples)
    steps = max(_LEAST_STEPS, patches // _PATCHES_FOR_A_STEP)
    with using_torch(), torch.enable_grad():
        device = as_tensor(backend.xp.zeros(1)).device
        step = counter(corpus.progress, "Head", steps)
        head = fit_head(examples, len(class_weights), steps, device, step)
    settings = {"backbone": backbone._asdict(), "sigma": _SIGMA, "region_weight": _REGION_WEIGHT}
    arrays = {name: weights.half().numpy() for name, weights in head.state_dict().items()}
    return pixels, settings, prefixed("head", arrays)


def _load(numbers: NDArray[np.int16], photo: TrainingPhoto) -> Original:
    image, annotation = photo.sample.read()
    return Original(image, numbers[annotation.class_map], zlib.crc32(os.fsencode(photo.name)))


def _examples(
    identity: Identity,
    pixels: int,
    copies: int,
    class_weights: NDArray[np.float64],
    batch: list[Original],
) -> list[list[Example]]:
    """For each photo, its varied copies as the head sees them, on the host."""
    backbone, found = find_backbone(identity), []
    for photo in batch:
        photo, own = photo._replace(image=backend.device.upload(photo.image)), []
        for number in range(copies):
            scale = 0.55 + 0.45 * draws(number + 1, photo.number)[number] if number else 1
            images, [class_map] = variants([photo], [int(pixels * scale)], number, PATCH)
            rows, columns = (nearest(side, side // PATCH * POINTS) for side in class_map.shape)
            with using_torch():
                image = normalised(as_tensor(evened(images).pictures()[0])[None])
                tokens, detail = backbone.tokens(image)[0].cpu(), _detail(image)[0].cpu()
            points = class_map[rows][:, columns]
            classes = torch.tensor(points.clip(0), dtype=torch.uint8)
            weights = torch.tensor(point_weights(points, class_weights)).half()
            own.append(Example(tokens, detail, classes, weights))
        found.append(own)
    return found
