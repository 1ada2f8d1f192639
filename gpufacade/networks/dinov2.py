"""DINOv2 (Oquab et al. 2023), which describes any choice of a photo's patches by a token each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.networks.layers import PIXEL_LEVELS, Layers, Value, Weights

PATCH = 14  # pixels along a side
DEPTHS = 4  # tokens are taken after each quarter of the blocks


class Build(NamedTuple):
    """All that is taken from a network's config.json."""

    width: int
    blocks: int
    heads: int
    epsilon: float
    is_gated: bool  # as the largest network's feed-forward layers are
    side: int  # of its grid of position embeddings

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Build":
        if config.get("model_type") != "dinov2" or config.get("patch_size", PATCH) != PATCH:
            raise ValueError(f"it is not a DINOv2 network with patches of {PATCH} pixels")
        if config.get("hidden_act", "gelu") != "gelu":
            raise ValueError("its activation is not GELU")
        if config["num_hidden_layers"] % DEPTHS:
            raise ValueError(f"its blocks are not a multiple of {DEPTHS}")
        return cls(
            config["hidden_size"],
            config["num_hidden_layers"],
            config["num_attention_heads"],
            config["layer_norm_eps"],
            config.get("use_swiglu_ffn", False),
            config["image_size"] // PATCH,
        )


def tokens(build: Build, layers: Layers, pixels: Value, rows: Value, shares: Value) -> Value:
    """(n, patches, DEPTHS × width): the normalised tokens of each patch.

    `pixels` is (n, patches, PATCH² × 3) uint8. `rows` and `shares` are the taps that read each
    patch's place from the grid of position embeddings.
    """
    state = layers.linear(layers.standardise(pixels, "pixels"), "patches")
    state = layers.add(state, layers.blend(layers.weight("positions"), rows, shares))
    state, kept = layers.with_first_token(state, "first token"), []
    for block in range(build.blocks):
        state = layers.add(state, _attention(build, layers, state, block))
        state = layers.add(state, _feed_forward(build, layers, state, block))
        if (block + 1) % (build.blocks // DEPTHS) == 0:
            kept.append(layers.layer_norm(layers.without_first_token(state), "norm", build.epsilon))
    return layers.join(kept, 2)


def _attention(build: Build, layers: Layers, state: Value, block: int) -> Value:
    normal = layers.layer_norm(state, f"{block}.norm1", build.epsilon)
    queries, keys, values = layers.split(layers.linear(normal, f"{block}.ask", rough=True), 3)
    answers = layers.attend(queries, keys, values, build.heads)
    return layers.linear(answers, f"{block}.answer", rough=True)


def _feed_forward(build: Build, layers: Layers, state: Value, block: int) -> Value:
    normal = layers.layer_norm(state, f"{block}.norm2", build.epsilon)
    rough = block > 0  # the first block's values span too wide a range for 8 bits
    wide = layers.linear(normal, f"{block}.widen", rough=rough)
    if build.is_gated:
        gates, values = layers.split(wide, 2)
        wide = layers.multiply(layers.multiply(gates, layers.sigmoid(gates)), values)
    else:
        wide = layers.gelu(wide)
    return layers.linear(wide, f"{block}.narrow", rough=rough)


def weights_from(build: Build, saved: Mapping[str, NDArray[Any]]) -> Weights:
    """The weights that `tokens` takes, made in place of those of a file on the Hugging Face hub."""
    file = {
        name.removeprefix("dinov2."): it.astype(np.float32, copy=False)
        for name, it in saved.items()
    }
    weights = {name: np.tile(levels, PATCH**2) for name, levels in PIXEL_LEVELS.items()}

    def take(name: str, *sources: str, scale: str | None = None) -> None:
        """Layers side by side, with any scale of their outputs multiplied in."""
        for part in "weight", "bias":
            first, *others = (file[f"{source}.{part}"] for source in sources)
            values = weights[f"{name}.{part}"] = (
                np.concatenate([first, *others]) if others else first
            )
            if scale:
                values.T[...] *= file[scale]

    take("norm", "layernorm")
    take("patches", "embeddings.patch_embeddings.projection")
    channels_last = weights["patches.weight"].transpose(0, 2, 3, 1)
    weights["patches.weight"] = channels_last.reshape(build.width, PATCH**2 * 3)
    positions = file["embeddings.position_embeddings"].reshape(1 + build.side**2, build.width)
    weights["first token"] = file["embeddings.cls_token"] + positions[0]
    weights["positions"] = positions[1:]
    widen, narrow = ("weights_in", "weights_out") if build.is_gated else ("fc1", "fc2")
    for block in range(build.blocks):
        own = f"encoder.layer.{block}"
        asking = (f"{own}.attention.attention.{part}" for part in ("query", "key", "value"))
        take(f"{block}.norm1", f"{own}.norm1")
        take(f"{block}.ask", *asking)
        take(
            f"{block}.answer", f"{own}.attention.output.dense", scale=f"{own}.layer_scale1.lambda1"
        )
        take(f"{block}.norm2", f"{own}.norm2")
        take(f"{block}.widen", f"{own}.mlp.{widen}")
        take(f"{block}.narrow", f"{own}.mlp.{narrow}", scale=f"{own}.layer_scale2.lambda1")
        _even_out(weights, f"{block}.norm1", f"{block}.ask")
        _even_out(weights, f"{block}.norm2", f"{block}.widen")
    return weights


def _even_out(weights: dict[str, NDArray[np.float32]], norm: str, linear: str) -> None:
    """Move a norm's bias and some of its scale into the next layer. The result is the same, but the
    channels between the two are more alike in size, and so lose less when rounded to 8 bits."""
    moved = np.sqrt(np.abs(weights[f"{norm}.weight"]) + np.float32(1e-3))
    weights[f"{linear}.bias"] += np.einsum(
        "oi,i", weights[f"{linear}.weight"], weights[f"{norm}.bias"]
    )
    weights[f"{linear}.weight"] *= moved
    weights[f"{norm}.weight"] /= moved
    weights[f"{norm}.bias"][:] = 0
