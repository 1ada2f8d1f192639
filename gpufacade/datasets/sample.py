"""One annotated photo."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.datasets.annotation import Annotation, Canvas, Source
from gpufacade.datasets.formats.labelme import embedded_photo
from gpufacade.datasets.turns import check_turn
from gpufacade.io.photos import Encoded, photo_shape, read_image


class AnnotatedImage(NamedTuple):
    image: NDArray[np.uint8]
    annotation: Annotation


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """Small and picklable: nothing is read until it is asked for."""

    name: str
    path: Path  # absolute; of the photo, or of the annotation file that embeds it
    source: Source = field(repr=False)
    lookup: Mapping[str, int] = field(repr=False)  # the index of each of the source's classes
    held: Encoded | NDArray[np.uint8] | None = field(default=None, repr=False)  # if given in memory

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that the sample reads."""
        return tuple(dict.fromkeys((self.path, *self.source.files)))

    @property
    def photo(self) -> Encoded | NDArray[np.uint8]:
        """The photo, for any function that takes one."""
        if self.held is not None:
            return self.held
        return Encoded(
            self.path, embedded_photo(self.path) if self.path in self.source.files else None
        )

    def read_image(self) -> NDArray[np.uint8]:
        return read_image(self.photo)

    def read_annotation(self) -> Annotation:
        """The annotation, checked against the photo's size and orientation."""
        photo = self.photo
        annotation = self.source.read(Canvas(self.path, photo_shape(photo)), self.lookup)
        if isinstance(photo, Encoded):
            check_turn(photo, annotation)
        return annotation

    def read(self) -> AnnotatedImage:
        return AnnotatedImage(self.read_image(), self.read_annotation())
