"""Score framed photos: each view at the model's scale, and a photo's views merged into one map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import VIEWS, Array
from gpufacade.backend.stacks import Frames, Shape, Stack
from gpufacade.facades.objects import WindowScores
from gpufacade.facades.roles import Roles, roof_classes
from gpufacade.geometry.framing import Framing
from gpufacade.geometry.ground import Ground
from gpufacade.geometry.resizing import frames_with, resized
from gpufacade.geometry.spheres import Rig, Sphere

_GROUNDS = "road", "street", "ground", "pavement", "sidewalk", "background", "other"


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
            return self._at_scale(images, [it.shape for it in framings], self.working_pixels)
        # A panorama has many views, so they go through the back end in batches of their own.
        maps = backend.device.map_batches(
            self._of_views, self._views_of(images, framings), lambda view: view.image.shape, VIEWS
        )
        return Stack.of([self._merged(framing, maps) for framing in framings])

    def _merged(self, framing: Framing, maps: Iterator[Array]) -> Array:
        """Takes that photo's maps from the stream."""
        if framing.views is None:
            return next(maps)
        own = islice(maps, len(framing.views))
        if isinstance(framing.views, Sphere):
            return framing.views.merged(own, self._ground())
        return framing.views.merged(own, len(self.learnt))

    def _ground(self) -> Ground | None:
        """Among the learnt classes. None if they have no wall, or nothing else."""
        building = [*self.roles.wall, *roof_classes(self.class_names)]
        stands = np.isin(self.learnt, building)
        if not self.roles.wall or stands.all():
            return None
        others = {
            self.class_names[self.learnt[at]].lower(): int(at) for at in np.flatnonzero(~stands)
        }
        taker = next((others[name] for name in _GROUNDS if name in others), min(others.values()))
        return Ground(stands.astype(np.uint8), taker)

    def _views_of(self, images: Stack, framings: Sequence[Framing]) -> Iterator[_View]:
        for image, framing in zip(images.pictures(), framings, strict=True):
            inside = image[framing.image_box.slices]
            if isinstance(framing.views, Sphere):  # its views come at the model's scale
                for view in framing.views.cut(inside, self.labeller.side_step):
                    yield _View(view, view.shape[:2], prod(view.shape[:2]))
            elif framing.views:
                for tile in framing.views.cut(inside):
                    yield _View(tile, tile.shape[:2], self.working_pixels)
            else:
                yield _View(inside, framing.box.shape, self.working_pixels)

    def _of_views(self, views: list[_View]) -> list[Array]:
        images = Stack.of([view.image for view in views])
        _, shapes, pixels = zip(*views, strict=True)
        return self._at_scale(images, shapes, pixels).pictures()

    def _at_scale(
        self, images: Stack, shapes: Sequence[Shape], pixels: int | Sequence[int]
    ) -> Stack:
        working = frames_with(pixels, Frames(shapes), self.labeller.side_step)
        return self.labeller.scores(resized(images, working))
