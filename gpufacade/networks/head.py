"""The small networks that a `dino` model learns: the head, which turns the backbone's tokens into
class scores, and the guide, which says where the second look is needed."""

from typing import TypeAlias

from gpufacade.networks.layers import Layers, Value

POINTS = 4  # scored along each side of a patch
DETAIL = 2 * POINTS  # pixels of the photo that the head sees along that side

HIDDEN, FINE = 192, 16  # channels for each patch, and for each point
MIXERS = 2
LOOKS = ("", "first.")  # how the names of the weights begin: for the last look, and the one before
CLASS_LAYERS = ("decide.3", "prior")  # which have a row for each class

Shapes: TypeAlias = dict[str, tuple[int, ...]]


def log_odds(layers: Layers, detail: Value, rows: Value, shares: Value, *looks: Value) -> Value:
    """(n, K, POINTS h, POINTS w), for pictures of h × w patches.

    Each look is a (tokens, width) table. `rows` and `shares`, (n, h, w, k), say which tokens make
    up each patch. Neighbouring patches are mixed, and each is spread over its points. There
    `detail`, the (n, DETAIL h, DETAIL w, 3) uint8 photo, shows where in the patch an edge lies.
    """
    narrowed = [
        layers.linear(layers.standardise(tokens, f"{look}tokens"), f"{look}narrow")
        for look, tokens in zip(LOOKS, looks, strict=False)
    ]
    patches = layers.gelu(layers.blend(layers.join(narrowed, 0), rows, shares))
    patches = layers.transpose(patches, (0, 3, 1, 2))
    for mixer in range(MIXERS):
        mixed = layers.convolve(patches, f"mixers.{mixer}.0", groups=HIDDEN)
        patches = layers.add(patches, layers.gelu(layers.convolve(mixed, f"mixers.{mixer}.1")))

    pixels = layers.transpose(layers.standardise(detail, "pixels"), (0, 3, 1, 2))
    points = layers.unpack_pixels(layers.convolve(patches, "spread.0"), POINTS)
    points = layers.relu(layers.add(points, layers.convolve(pixels, "edges", stride=2)))
    fine = layers.convolve(layers.relu(layers.convolve(points, "decide.1")), "decide.3")
    return layers.add(fine, layers.enlarge(layers.convolve(patches, "prior"), POINTS))


def probabilities(layers: Layers, *inputs: Value) -> Value:
    """`log_odds` as (n, POINTS h, POINTS w, K) probabilities."""
    return layers.transpose(layers.softmax(log_odds(layers, *inputs), 1), (0, 2, 3, 1))


def need(layers: Layers, tokens: Value) -> Value:
    """(tokens, 1): about what share of each patch of the first look deserves a second."""
    return layers.linear(tokens, "guide")


def weight_shapes(width: int, n_classes: int, *, looks_twice: bool) -> Shapes:
    """Of all that the head and the guide take, for tokens of that width."""
    looks = LOOKS if looks_twice else LOOKS[:1]
    matrices: Shapes = {
        **{f"{look}narrow": (HIDDEN, width) for look in looks},
        **{f"mixers.{mixer}.0": (HIDDEN, 1, 3, 3) for mixer in range(MIXERS)},
        **{f"mixers.{mixer}.1": (HIDDEN, HIDDEN, 1, 1) for mixer in range(MIXERS)},
        "spread.0": (POINTS**2 * FINE, HIDDEN, 1, 1),
        "edges": (FINE, 3, 4, 4),
        "decide.1": (FINE, FINE, 3, 3),
        "decide.3": (n_classes, FINE, 1, 1),
        "prior": (n_classes, HIDDEN, 1, 1),
    }
    if looks_twice:
        matrices["guide"] = (1, width)
    shapes: Shapes = {}
    for name, shape in matrices.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for look in looks:
        shapes |= {f"{look}tokens.mean": (width,), f"{look}tokens.deviation": (width,)}
    return shapes
