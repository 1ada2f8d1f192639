"""Tiny backbones with random weights, and whether the real one can be had."""

import json
import math
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from unittest import mock

import numpy as np
from safetensors.numpy import save_file

import gpufacade as gf
from gpufacade.learning.chance import draws
from gpufacade.models.model_file import pack
from gpufacade.networks import runtimes
from tests.emulator import cupy as stand_in

VARIABLE = "GPUFACADE_BACKBONE"


@cache
def missing_backbone():
    """Why the default model cannot be loaded here, or None."""
    try:
        gf.FacadeModel.load()
    except gf.ModelError as error:
        if "cannot get the backbone" not in str(error):
            raise
        return str(error)
    return None


def tiny_backbone(folder, seed=0, gated=False, width=24):
    """A DINOv2 network as the hub has them. Its bytes depend only on the arguments."""
    blocks, side = 4, 5
    config = {
        "model_type": "dinov2",
        "hidden_size": width,
        "num_hidden_layers": blocks,
        "num_attention_heads": 2,
        "layer_norm_eps": 1e-6,
        "image_size": 14 * side,
        "patch_size": 14,
        "mlp_ratio": 4,
        "use_swiglu_ffn": gated,
    }
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.mask_token": (1, width),
        "embeddings.position_embeddings": (1, 1 + side**2, width),
    }
    layers = {"embeddings.patch_embeddings.projection": (width, 3, 14, 14), "layernorm": (width,)}
    for block in range(blocks):
        own = {
            **dict.fromkeys(("norm1", "norm2"), (width,)),
            **{f"attention.attention.{it}": (width, width) for it in ("query", "key", "value")},
            "attention.output.dense": (width, width),
        }
        if gated:
            own |= {"mlp.weights_in": (128, width), "mlp.weights_out": (width, 64)}
        else:
            own |= {"mlp.fc1": (4 * width, width), "mlp.fc2": (width, 4 * width)}
        layers |= {f"encoder.layer.{block}.{name}": shape for name, shape in own.items()}
        shapes |= {f"encoder.layer.{block}.layer_scale{it}.lambda1": (width,) for it in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}

    def drawn(name, shape):
        spread = math.sqrt(math.prod(shape[1:])) if name.endswith(".weight") else 1
        values = (2 * draws(math.prod(shape), seed, name) - 1) / spread
        return values.reshape(shape).astype(np.float32)

    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file({name: drawn(name, it) for name, it in shapes.items()}, folder / "model.safetensors")
    return folder


def with_budget(model, whole, first, second):
    """A `dino` model that looks at so many patches."""
    header, arrays = model.unpacked()
    header["settings"]["budget"] = {"whole": whole, "first": first, "second": second}
    return gf.FacadeModel(pack(header | {"working_pixels": whole * 14**2}, arrays))


@contextmanager
def pytorch_as_on_a_gpu(in_half_precision=False):
    """Run the networks on PyTorch, though on the CPU. It reads the emulator's arrays in place."""
    import torch

    from gpufacade.networks import on_torch

    def from_dlpack(array, real=torch.from_dlpack):
        return real(array._array if isinstance(array, stand_in.ndarray) else array)

    precision = torch.float16 if in_half_precision else torch.float32
    with ExitStack() as patches:
        for owner, name, value in (
            (runtimes, "is_on_gpu", lambda: True),
            (on_torch, "_precision_on", lambda _: precision),
            (on_torch, "_in_order_with", lambda _: nullcontext()),
            (torch, "from_dlpack", from_dlpack),
        ):
            patches.enter_context(mock.patch.object(owner, name, value))
        yield


def assert_within_tolerance(found, expected):
    """Of two results of `predict_proba`: well within what docs/models.md states for one photo."""
    assert np.abs(found - expected).max(axis=2).mean() <= 0.05
    assert (found.argmax(axis=2) == expected.argmax(axis=2)).mean() >= 0.95
