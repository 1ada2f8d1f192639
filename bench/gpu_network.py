"""The default model on the GPU, beside its whole backbone as PyTorch usually runs it."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import gpufacade as gf
from bench import gpu_backbone, inputs
from bench.framing import FACADES, panorama
from bench.gpu_kernels import kernel_times
from bench.gpu_peers import beside_peers
from bench.gpu_photos import Photos, for_each_pixel, on_a_folder
from bench.harness import Result, check, milliseconds
from bench.network import PEERS_PIXELS
from gpufacade.geometry.resizing import shape_with
from gpufacade.networks import runtimes
from gpufacade.networks.dinov2 import PATCH

_PEERS_BATCH = 32
_PANORAMAS = 8


def _model(backbone: Path | None) -> gf.FacadeModel:
    check(runtimes.is_on_gpu(), "PyTorch runs the network on the GPU")
    return gpu_backbone.default_model(backbone)


@cache
def _plain_backbone(precision: str) -> Any:
    """DINOv2-small with random weights, which take as long as the real ones."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    network = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518))
    device = "cuda" if torch.cuda.is_available() else "cpu"  # as in a rehearsal
    return network.to(device, getattr(torch, precision)).eval()


def _plain_pytorch(precision: str, photos: Photos) -> None:
    """Upload, resize and describe photos of one size. It scores and downloads nothing."""
    import torch

    network, shape = _plain_backbone(precision), shape_with(PEERS_PIXELS, photos[0].shape, PATCH)
    with torch.inference_mode():
        for first in range(0, len(photos), _PEERS_BATCH):
            batch = [torch.from_numpy(it) for it in photos[first : first + _PEERS_BATCH]]
            pixels = torch.stack([it.to(network.device) for it in batch]).permute(0, 3, 1, 2)
            levels = pixels.to(network.dtype) / 128 - 1
            tokens = network(torch.nn.functional.interpolate(levels, shape, mode="bilinear"))
        tokens.last_hidden_state[0, 0, 0].item()  # waits for the device


def prediction(backbone: Path | None, photos: Photos) -> Iterator[Result]:
    model, mixed = _model(backbone), inputs.of_mixed_sizes(photos)

    def predict_all(these: Photos) -> Photos:
        return list(model.predict_many(these))

    pairs = zip(predict_all(mixed), map(model.predict, mixed), strict=True)
    agreement = np.mean([np.mean(in_batch == alone) for in_batch, alone in pairs])
    check(agreement >= 0.995, f"a batch gives what lone photos do, not only {agreement:.2%}")
    peers = {
        f"the backbone alone, plain PyTorch in {name}": partial(_plain_pytorch, name, photos)
        for name in ("float32", "float16")
    }
    work, ours = "the default model's predict_many", partial(predict_all, photos)
    batch = beside_peers(f"{work}, a photo", ours, peers, len(photos), "2 ms, and 2×")
    yield batch
    times = [batch.ours, milliseconds(partial(predict_all, mixed)) / len(mixed)]
    yield for_each_pixel(work, times, photos, mixed)
    yield beside_peers("the default model, a lone photo", partial(model.predict, photos[0]), {})
    yield from kernel_times(f"{work}, a photo", ours, len(photos))


def _on_a_folder(
    model: gf.FacadeModel, photos: Photos, copies: int, *options: str, target: str = ""
) -> list[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        model.save(file := Path(scratch, "default.model"))
        command = ["predict", "--model", str(file), *options]
        return on_a_folder("the default model's predict", command, photos, copies, target)


def predict_on_a_folder(backbone: Path | None, photos: Photos, copies: int) -> Iterator[Result]:
    yield from _on_a_folder(_model(backbone), photos, copies, target="300 a second")


def panoramas(
    backbone: Path | None, photos: Photos, shape: tuple[int, int], copies: int
) -> Iterator[Result]:
    model = _model(backbone)
    sphere = inputs.resized(panorama([photos[at % len(photos)] for at in range(FACADES)]), shape)
    spheres = [np.roll(sphere, 50 * at, axis=1) for at in range(min(_PANORAMAS, len(photos)))]

    def measure_all() -> list[gf.FacadeResult]:
        return list(model.measure_many(spheres, projection="sphere"))

    work = f"the default model's measure_many, a {shape[1]}×{shape[0]} panorama"
    yield beside_peers(work, measure_all, {}, len(spheres))
    yield from kernel_times(work, measure_all, len(spheres))
    yield from _on_a_folder(model, spheres, copies, "--projection", "sphere")
