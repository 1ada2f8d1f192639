"""The page that shows a photo's layers and stable regions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.arrays import on_callers_device, to_numpy
from gpufacade.features.extraction import StableRegions, extract_batch
from gpufacade.features.paper.names import FEATURE_NAMES
from gpufacade.io.files import PathLike
from gpufacade.io.photos import as_image, detached
from gpufacade.regions import sets
from gpufacade.regions.layers import SIGMAS
from gpufacade.report.layer_record import LayerRecord
from gpufacade.report.overlay import overlay, shrink
from gpufacade.report.page import deflated, jpeg_url, write_page

if TYPE_CHECKING:
    from gpufacade.models.model import FacadeModel

MAX_SIDE = 1400  # the page holds all 42 layers, so larger photos are shrunk first


@on_callers_device
def write_view(image: Any, name: str, out: PathLike, model: "FacadeModel | None" = None) -> None:
    """Write one offline HTML file for exploring a photo, with `name` as its title.

    A model adds each region's class scores. A photo with a side over 1,400 pixels is shrunk by a
    whole factor before its regions are found.

    >>> import numpy as np
    >>> write_view(np.zeros((40, 60, 3), np.uint8), "night", "night.html")
    """
    image = detached(image)  # it is read twice
    original = as_image(image)
    photo = to_numpy(shrink(original, MAX_SIDE))
    layers = LayerRecord()
    regions = extract_batch([photo], on_layers=layers)[0]
    arrays = _columns(regions)
    arrays["borders"], arrays["lives"] = np.stack(layers.borders), layers.lives(regions)
    arrays["births"] = layers.births(regions)
    arrays["stable_in"] = layers.stable_in.astype(np.uint8)
    data = {
        "height": photo.shape[0],
        "width": photo.shape[1],
        "sigmas": SIGMAS,
        "counts": [len(firsts) for firsts in layers.first_pixels],
        "regions": len(regions),
        "feature_names": FEATURE_NAMES,
        "histograms": _histograms(),
    }
    classes = None
    if model is not None:
        shares = model.predict_proba(photo)
        arrays["scores"] = _percentages(shares, regions)
        data |= {"class_names": model.class_names, "colours": model.overlay_colours.tolist()}
        labels = model.predict(image)
        classes = jpeg_url(to_numpy(overlay(original, labels, model.overlay_colours, MAX_SIDE)))
    data["arrays"] = {key: _packed(array) for key, array in arrays.items()}
    write_page(
        "viewer.html",
        out,
        name=name,
        photo_shape=original.shape,
        photo=jpeg_url(photo),
        classes=classes,
        data=data,
    )


def _columns(regions: StableRegions) -> dict[str, NDArray[Any]]:
    return {
        "features": regions.features,
        "layer": regions.layer,
        "stability": regions.stability,
        "boxes": regions.box,
        "runs": regions.regions.runs,
        "run_offsets": regions.regions.offsets,
        "vertices": regions.polygons.vertices,
        "vertex_offsets": regions.polygons.offsets,
    }


def _percentages(shares: NDArray[np.float32], regions: StableRegions) -> NDArray[np.uint8]:
    """Each region's mean class scores. `pool` cannot give them, since these regions overlap."""
    sums = backend.sums.pooled_sums(sets.to_backend(regions.regions), backend.device.upload(shares))
    means: NDArray[np.float64] = to_numpy(sums) / sets.areas(regions.regions)[:, None]
    return np.rint(100 * means).astype(np.uint8)


def _histograms() -> list[tuple[str, list[int], list[int]]]:
    """Each channel's name, with the features that are the bins of its two histograms."""

    def named(prefix: str) -> list[int]:
        return [index for index, name in enumerate(FEATURE_NAMES) if name.startswith(prefix)]

    channels = [FEATURE_NAMES[index].removeprefix("mean_") for index in named("mean_")]
    return [
        (channel, named(f"gradient_{channel}_magnitude"), named(f"gradient_{channel}_direction"))
        for channel in channels
    ]


def _packed(array: NDArray[Any]) -> dict[str, str]:
    return {"dtype": array.dtype.name, "deflated": deflated(array.tobytes())}
