"""The default model, beside its backbone as it is usually run."""

import io
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image

import gpufacade as gf
from bench.framing import FACADES, panorama
from bench.harness import Result, check, compare, milliseconds
from gpufacade.geometry.resizing import shape_with
from gpufacade.networks.backbone import DEFAULT
from gpufacade.networks.dinov2 import PATCH

# The peers see the whole photo once. At this area, that finds windows about as well as our looks.
PEERS_PIXELS = 290_000


def _as_network_input(photo: np.ndarray) -> np.ndarray:
    height, width = shape_with(PEERS_PIXELS, photo.shape, PATCH)
    pixels = np.asarray(Image.fromarray(photo).resize((width, height)), np.float32)
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] / 128 - 1)


@cache
def _backbone() -> Any:
    from transformers import Dinov2Model

    return Dinov2Model.from_pretrained(DEFAULT.name, revision=DEFAULT.revision).eval()


def _on_pytorch(pixels: np.ndarray) -> np.ndarray:
    import torch

    with torch.inference_mode():
        return _backbone()(torch.from_numpy(pixels)).last_hidden_state.numpy()


def _on_onnx_runtime(pixels: np.ndarray) -> Callable[[], Any]:
    """A run of PyTorch's own export for that shape, which the first call makes."""

    @cache
    def session() -> Any:
        import onnxruntime
        import torch

        graph, options = io.BytesIO(), onnxruntime.SessionOptions()
        given = (torch.from_numpy(pixels),)
        torch.onnx.export(_backbone(), given, graph, input_names=["pixels"], dynamo=False)
        options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
        made = onnxruntime.InferenceSession(graph.getvalue(), options)
        tokens = made.run(None, {"pixels": pixels})[0]
        check(np.allclose(tokens, _on_pytorch(pixels), atol=0.01), "the peers agree")
        return made

    return lambda: session().run(None, {"pixels": pixels})


def default_model(photos: list[np.ndarray]) -> Iterator[Result]:
    model, pixels = gf.FacadeModel.load(), _as_network_input(photos[0])
    check(len(model.measure(photos[0]).windows), "the default model finds windows")
    peers = {
        "the backbone alone, plain PyTorch": partial(_on_pytorch, pixels),
        "the backbone alone, plain ONNX Runtime": _on_onnx_runtime(pixels),
    }
    lone = compare("measure, default model", partial(model.measure, photos[0]), peers)
    yield lone
    sphere = panorama([photos[at % len(photos)] for at in range(FACADES)])
    took = milliseconds(partial(model.measure, sphere, "sphere"), budget=8)
    yield Result("measure, default model, a 4096×2048 panorama", took / lone.ours, unit="photos")
