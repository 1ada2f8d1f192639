"""Score framed photos: each view at the model's scale, and a photo's views merged into one map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Frames, Shape, Stack
from gpufacade.facades.objects import WindowScores
from gpufacade.facades.roles import Roles
from gpufacade.geometry.framing import Framing
from gpufacade.geometry.resizing import resized, shape_with
from gpufacade.geometry.spheres import Rig


class Labeller(Protocol):
    """What a preset's module builds from a model file's settings and arrays."""

    side_step: int  # it takes images whose sides are multiples of this
    window_scores: WindowScores
    rig: Rig  # for panoramas

    def scores(self, images: Stack) -> Stack:
        """For each RGB image, a map of K uint8 scores out of about 255, which may be coarser."""


class _View(NamedTuple):
    image: Array
    shape: Shape  # in the photo's own pixels, which a reduced image has only to within a pixel
    pixels: int  # at which the model sees it


@dataclass(frozen=True)
class ViewScorer:
    labeller: Labeller
    working_pixels: int
    class_names: tuple[str, ...]
    roles: Roles
    learnt: NDArray[np.int64]  # the classes that the labeller scores

    def scores(self, images: Stack, framings: Sequence[Framing]) -> Stack:
        """A coarse map for each framing's box, with a score for every class."""
        found = self._of_learnt(images, framings)
        if len(self.learnt) == len(self.class_names):
            return found
        widened = backend.xp.zeros((found.frames.pixels, len(self.class_names)), np.uint8)
        widened[:, backend.device.resident(self.learnt)] = found.values
        return Stack(found.frames, widened)

    def _of_learnt(self, images: Stack, framings: Sequence[Framing]) -> Stack:
        if not any(it.views or it.box.shape != it.shape for it in framings):
            return self._at_scale(images, [(it.shape, self.working_pixels) for it in framings])
        # A panorama has many views, so they go through the back end in batches of their own.
        maps = backend.device.map_batches(
            self._of_views, self._views_of(images, framings), lambda view: view.image.shape
        )
        return Stack.of(
            [
                it.views.merged(islice(maps, len(it.views)), len(self.learnt))
                if it.views
                else next(maps)
                for it in framings
            ]
        )

    def _views_of(self, images: Stack, framings: Sequence[Framing]) -> Iterator[_View]:
        for image, framing in zip(images.pictures(), framings, strict=True):
            inside = image[framing.image_box.slices]
            if framing.views:
                for view, pixels in framing.views.cut(inside):
                    yield _View(view, view.shape[:2], pixels)
            else:
                yield _View(inside, framing.box.shape, self.working_pixels)

    def _of_views(self, views: list[_View]) -> list[Array]:
        images = Stack.of([view.image for view in views])
        return self._at_scale(images, [(view.shape, view.pixels) for view in views]).pictures()

    def _at_scale(self, images: Stack, sizes: Sequence[tuple[Shape, int]]) -> Stack:
        step = self.labeller.side_step
        working = Frames(shape_with(pixels, shape, step) for shape, pixels in sizes)
        return self.labeller.scores(resized(images, working))
