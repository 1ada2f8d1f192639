"""Notice an annotation that was drawn on a photo's stored pixels, without its EXIF orientation."""

import numpy as np
from numpy.typing import NDArray

from gpufacade.datasets.annotation import Annotation
from gpufacade.errors import DatasetError
from gpufacade.io.decoding import open_picture, orientation, upright
from gpufacade.io.photos import Encoded, decoded

_SIDE = 192  # of the square in which the photo and its annotation are compared
_CLEARLY_BETTER = 1.2
_FEWEST_EDGES = 100


def check_turn(photo: Encoded, annotation: Annotation) -> None:
    """Where sizes cannot tell, see which way the annotation's outlines follow the photo's edges."""
    from PIL import Image

    with open_picture(*photo) as picture:
        tag, is_square = orientation(picture), picture.width == picture.height
    if tag not in range(2, 5 if annotation.has_size and not is_square else 9):
        return
    shown = Image.fromarray(np.asarray(decoded(photo, _SIDE**2).image))
    image = np.asarray(shown.resize((_SIDE, _SIDE), Image.Resampling.BOX), np.int16)
    drawn = Image.fromarray(annotation.class_map).resize((_SIDE, _SIDE), Image.Resampling.NEAREST)
    as_drawn, turned = (_contrast(image, np.asarray(it)) for it in (drawn, upright(drawn, tag)))
    if turned > _CLEARLY_BETTER * as_drawn:
        raise DatasetError(
            f"{photo.path} has the EXIF orientation tag {tag}, but its annotation fits the pixels "
            "as stored, not as shown. Remove the tag if the annotation was drawn without it, or "
            "else save the photo upright"
        )


def _contrast(image: NDArray[np.int16], class_map: NDArray[np.int32]) -> float:
    """The photo's mean change across the borders of classes; 0 if there are too few to tell."""
    changes = np.concatenate([
        np.abs(pixels[2:] - pixels[:-2]).sum(axis=2)[classes[2:] != classes[:-2]]
        for pixels, classes in ((image, class_map), (image.swapaxes(0, 1), class_map.T))
    ])  # fmt: skip
    return float(changes.mean()) if len(changes) >= _FEWEST_EDGES else 0
