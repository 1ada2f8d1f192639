"""Each stage beside the best GPU libraries for it. Every time includes a wait for the device."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import gpufacade as gf
from bench.harness import Result, check, compare
from gpufacade import backend
from gpufacade.backend.contract import Array

Work = Callable[[], Any]
FAILED = "(failed)"
_TWICE = "2×"


def beside_peers(
    work: str, ours: Work, peers: Mapping[str, Work], per: int = 1, target: str = ""
) -> Result:
    """Time work to its end on the device. A peer that is missing or fails is noted as such."""

    def finished(way: Work) -> None:
        way()
        backend.xp.cuda.get_current_stream().synchronize()

    result = compare(work, partial(finished, ours), {}, per)
    result.target = target
    for name, way in peers.items():
        try:
            result.peers[name] = compare(name, partial(finished, way), {}, per).ours
        except ImportError:
            result.peers[f"{name} (not installed)"] = None
        except Exception:
            traceback.print_exc()
            result.peers[f"{name} {FAILED}"] = None
    return result


def _each(function: Callable[..., Any], *columns: list[Array]) -> Work:
    return lambda: [function(*row) is None for row in zip(*columns, strict=True)]


def _cucim_layers(photo: Array) -> list[Array]:
    gaussian, levels = import_module("cucim.skimage.filters").gaussian, photo.astype(np.float32)
    return [gaussian(levels, sigma, mode="reflect", channel_axis=2) for sigma in gf.SIGMAS]


def _cupyx_layers(photo: Array) -> list[Array]:
    gaussian = import_module("cupyx.scipy.ndimage").gaussian_filter
    levels = photo.astype(np.float32)
    return [gaussian(levels, (sigma, sigma, 0), mode="reflect") for sigma in gf.SIGMAS]


def _cuws(heights: Array) -> Array:
    return import_module("cuws").watershed_from_minima(heights, sparse=False)


def _cuws_heights(relief: Array) -> Array:
    """cuws takes uint16 only."""
    return backend.xp.sqrt(relief >> 20).astype(np.uint16)


def _cucim_features(photo: Array, labels: Array) -> Any:
    """Far fewer than our 164: no perimeter, HSV, histograms or polygons."""
    names = ("area", "bbox", "orientation", "intensity_mean", "intensity_std")
    return import_module("cucim.skimage.measure").regionprops_table(labels, photo, names)


def _peers_pipeline(photo: np.ndarray) -> list[np.ndarray]:
    """All 42 blurs and watersheds, but no floor, no hierarchy, and one layer's features."""
    xp, remote = backend.xp, backend.xp.asarray(photo)
    partitions = []
    for layer in _cucim_layers(remote):
        dy, dx = layer[2:, 1:-1] - layer[:-2, 1:-1], layer[1:-1, 2:] - layer[1:-1, :-2]
        squares = dy * dy + dx * dx
        heights = xp.sqrt(squares[..., 0] + squares[..., 1] + squares[..., 2]) * 64
        partitions.append(_cuws(heights.astype(np.uint16)))
    labels = xp.unique(partitions[31], return_inverse=True)[1].reshape(heights.shape) + 1
    table = _cucim_features(xp.ascontiguousarray(remote[1:-1, 1:-1]), labels.astype(np.int32))
    return [gf.to_numpy(column) for column in table.values()]


def extraction(photos: list[np.ndarray]) -> Iterator[Result]:
    regions = next(gf.extract_many(photos))
    (last,) = gf.region_features(photos[0], regions.mask(-1), background=0)
    check(np.array_equal(last, regions.features[-1]), "extract measures its regions' pixels")
    batch = beside_peers(
        "extract_many, a photo", lambda: list(gf.extract_many(photos)), {}, len(photos)
    )
    peer = {"cuCIM and cuws": partial(_peers_pipeline, photos[0])}
    alone = beside_peers("extract, a lone photo", partial(gf.extract, photos[0]), peer)
    batch.peers, batch.target = alone.peers, "1.5 ms, and 10×"
    yield from (batch, alone)


def blurring(photos: list[np.ndarray]) -> Iterator[Result]:
    photo = backend.xp.asarray(photos[0])
    error = abs(gf.scale_space(photo) - backend.xp.stack(_cupyx_layers(photo))).max()
    check(error < 0.05, "the blur equals that of cupyx.scipy.ndimage")
    peers = {"cuCIM": partial(_cucim_layers, photo), "cupyx": partial(_cupyx_layers, photo)}
    yield beside_peers("scale_space, a photo", partial(gf.scale_space, photo), peers, target=_TWICE)


def labelling(photos: list[np.ndarray]) -> Iterator[Result]:
    reliefs = [gf.relief(layer) for layer in gf.scale_space(backend.xp.asarray(photos[0]))]
    labels = [gf.watershed(relief) for relief in reliefs]
    check(all((gf.label(plane) == plane).all() for plane in labels), "regions are connected")
    peer = {"cuws": _each(_cuws, [_cuws_heights(relief) for relief in reliefs])}
    yield beside_peers(
        "watershed, a layer", _each(gf.watershed, reliefs), peer, len(reliefs), _TWICE
    )

    def cucim(plane: Array) -> Array:
        return import_module("cucim.skimage.measure").label(plane, connectivity=1)

    peer = {"cuCIM": _each(cucim, labels)}
    yield beside_peers("label, a layer", _each(gf.label, labels), peer, len(labels), _TWICE)

    # cupyx only labels masks.
    masks = [relief == relief.min() for relief in reliefs]
    cupyx = import_module("cupyx.scipy.ndimage").label
    check(cupyx(masks[9])[0].max() == gf.label(masks[9]).max(), "cupyx finds as many areas")
    peers = {"cuCIM": _each(cucim, masks), "cupyx": _each(cupyx, masks)}
    yield beside_peers("label, a mask", _each(gf.label, masks), peers, len(masks), _TWICE)


def measuring(photos: list[np.ndarray]) -> Iterator[Result]:
    photo = backend.xp.asarray(photos[0])
    layers = (gf.watershed(gf.relief(layer)) for layer in gf.scale_space(photo))
    labels = min(layers, key=lambda plane: abs(int(plane.max()) - 6000))
    areas = np.bincount(gf.to_numpy(labels).ravel())[1:]
    ours = partial(gf.region_features, photo, labels)
    check(np.array_equal(gf.to_numpy(ours())[:, 0], areas), "the areas are right")
    peer = {"cuCIM": partial(_cucim_features, photo, labels)}
    yield beside_peers(f"region_features, {len(areas):,} regions", ours, peer, target=_TWICE)
