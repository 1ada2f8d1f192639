"""One annotated photo."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpufacade.datasets.annotation import Annotation, Canvas, Source
from gpufacade.datasets.formats.labelme import embedded_photo
from gpufacade.io.photos import Decoded, photo_shape, read_photo, read_reduced


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """Small and picklable: nothing is read until it is asked for."""

    name: str
    path: Path  # absolute; of the photo, or of the annotation file that embeds it
    source: Source = field(repr=False)
    lookup: Mapping[str, int] = field(repr=False)  # the index of each of the source's classes

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that the sample reads."""
        return tuple(dict.fromkeys((self.path, *self.source.files)))

    def read_image(self) -> NDArray[np.uint8]:
        return read_photo(self.path, self._embedded())

    def read_reduced(self, working_pixels: int) -> Decoded:
        """The photo as a model of that scale reads it."""
        return read_reduced(self.path, working_pixels, self._embedded())

    def read_annotation(self) -> Annotation:
        """The annotation, checked against the photo's size."""
        canvas = Canvas(self.path, photo_shape(self.path, self._embedded()))
        return self.source.read(canvas, self.lookup)

    def read(self) -> tuple[NDArray[np.uint8], Annotation]:
        return self.read_image(), self.read_annotation()

    def _embedded(self) -> bytes | None:
        return embedded_photo(self.path) if self.path in self.source.files else None
