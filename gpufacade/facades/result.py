"""What a model finds in one photo. Python, the files and the pages all show this one result."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpufacade import backend
from gpufacade.backend.arrays import pictures_in_kind, to_numpy
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Stack
from gpufacade.datasets.classes import class_key
from gpufacade.datasets.formats import coco
from gpufacade.errors import InputError
from gpufacade.facades.facade import (
    CORNER_COLUMNS,
    LAST_COLUMNS,
    Facade,
    draw_outlines,
    main_columns,
    table_places,
    table_share,
)
from gpufacade.facades.legend import draw_legend
from gpufacade.facades.objects import (
    DOOR,
    KINDS,
    WINDOW,
    Found,
    Objects,
    Pieces,
    WindowScores,
    find_openings,
    find_others,
)
from gpufacade.facades.overlays import overlays
from gpufacade.facades.roles import Roles, roof_classes
from gpufacade.facades.search.finding import Given, find_facades, given_facades
from gpufacade.facades.search.labelled import LabelledPhoto
from gpufacade.facades.warnings import Glimpse, sampled, warnings_about
from gpufacade.geometry.framing import Framing
from gpufacade.geometry.lenses import lens_of
from gpufacade.geometry.rectangles import Rectangle
from gpufacade.geometry.rectification import four_points
from gpufacade.io.photos import Decoded

COCO_INFO = {"description": "Model-labelled by gpufacade"}


class ClassMeanings(NamedTuple):
    """What a result needs to know of its model's classes."""

    names: tuple[str, ...]
    roles: Roles
    overlay_colours: NDArray[np.uint8]
    scores: WindowScores

    def kind_of(self, index: int) -> int | None:
        """WINDOW or DOOR, for a class that alone plays that role."""
        return {self.roles.door: DOOR, self.roles.window: WINDOW}.get((index,))


@dataclass(frozen=True, eq=False, repr=False)
class FacadeResult:
    """What a model finds in one photo. `FacadeModel.measure` gives one.

    In a notebook it shows as its overlay.

    Attributes
    ----------
    classes : (H, W) uint8
        Indices into `class_names`. Like `confidence`, it is on the GPU if the photo was.
    confidence : (H, W) uint8
        The score of each pixel's class, out of 255.

    Examples
    --------
    >>> import gpufacade as gf
    >>> from gpufacade.datasets.synthetic import draw_facade
    >>> result = gf.FacadeModel.load("street").measure(draw_facade(0)[0])
    >>> len(result.windows) > 0, 0 < result.window_to_wall_ratio < 1
    (True, True)
    """

    classes: Array
    confidence: Array
    _meanings: ClassMeanings
    _photo: Decoded
    _framing: Framing
    _pieces: Pieces
    _sampled_confidence: NDArray[np.uint8]
    # What the batch has worked out ahead. Anything else is worked out when it is asked for.
    _painted: NDArray[np.uint8] | None = None
    _others: dict[int, Objects] = field(default_factory=dict)
    _given: tuple[Given, ...] | None = None  # in place of the facades that are found

    def __repr__(self) -> str:
        (height, width), ratio = self.classes.shape, self.window_to_wall_ratio
        if self.warnings:
            return f"<FacadeResult of a {width}×{height} photo: {', '.join(self.warnings)}>"
        return (
            f"<FacadeResult of a {width}×{height} photo: {len(self.windows)} windows, "
            f"{len(self.doors)} doors, ratio {ratio if ratio is None else round(ratio, 3)}>"
        )

    @property
    def class_names(self) -> tuple[str, ...]:
        return self._meanings.names

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Why the photo has no figures. Usually empty.

        The codes are `"no_facade"`, `"dark"`, `"unsure"`, `"cube_map"` and `"fisheye"`.
        """
        if self._framing.warning:
            return (self._framing.warning,)
        windows, roofs = self._openings.of_kind(WINDOW), roof_classes(self.class_names)
        return warnings_about(
            self._glimpse(), windows, self._meanings.roles, roofs, self._meanings.scores.sure
        )

    @cached_property
    def windows(self) -> Objects:
        """The whole windows; none if no class of the model has that role, or with a warning."""
        return self._believed.of_kind(WINDOW)

    @cached_property
    def doors(self) -> Objects:
        """The whole doors; none if no class of the model has that role, or with a warning."""
        return self._believed.of_kind(DOOR)

    @property
    def view_share(self) -> float:
        """How much of the photo the model saw at once: below 1 for tiles, panoramas and bars."""
        return self._framing.view_area / prod(self._framing.shape)

    @cached_property
    def pixels(self) -> NDArray[np.int64]:
        """How many pixels each class has, in the order of `class_names`.

        Bars and transparent pixels are left out.
        """
        inside, opaque = to_numpy(self.classes)[self._framing.box.slices], self._framing.opaque
        flat = inside.ravel() if opaque is None else inside[opaque]
        # Counting runs of one class is several times quicker than counting pixels.
        lasts = np.append(np.flatnonzero(flat[1:] != flat[:-1]), len(flat) - 1)[: len(flat)]
        lengths = np.diff(lasts, prepend=-1)
        return np.bincount(flat[lasts], lengths, len(self.class_names)).astype(np.int64)

    @property
    def window_to_wall_ratio(self) -> float | None:
        """Window pixels over those of the gross wall. None with a warning, or without a class for
        either."""
        return None if self.warnings else self._meanings.roles.window_to_wall_ratio(self.pixels)

    @cached_property
    def facades(self) -> tuple[Facade, ...]:
        """The building walls that the photo shows, from left to right; none with a warning.

        They are searched for when first asked for, on the host.
        """
        if self.warnings:
            return ()
        if self._given is None:
            return self._found
        return given_facades(self._labelled(), self._given)

    @property
    def storeys(self) -> int | None:
        """Those of the main facade; None where unknown."""
        return next((facade.storeys for facade in self.facades if facade.main), None)

    def with_corners(self, corners: Sequence[Any]) -> "FacadeResult":
        """The same result, with facades that you give in place of those that it would find.

        Parameters
        ----------
        corners : list of (4, 2) arrays
            For each facade, its (row, column) corners on the ground and at the eaves, in any order.

        Returns
        -------
        FacadeResult
            Its `facades` are in the order given. The corners of a facade that the search finds
            give that facade again, with its warnings.
        """
        lens, shape, given = lens_of(self._framing), self._framing.shape, []
        # The search may put corners far outside the photo, and an edited facade keeps some of them.
        found = [corner for facade in self._found for corner in facade.corners]
        for points in map(four_points, corners):
            same = next((facade for facade in self._found if facade.has_corners(points)), None)
            rectangle = same._rectangle if same else Rectangle.between(points, lens, shape, found)
            given.append((rectangle, same))
        return replace(self, _given=tuple(given))

    def rectified(self, facade: Facade) -> NDArray[np.uint8]:
        """One of `facades` as if seen from straight ahead.

        Returns
        -------
        (h, w, 3) uint8 NumPy array
            Of the facade's `shape`, and black where it reaches past the photo.
        """
        return facade._rectangle.picture(self._photo, to_numpy(self._photo.image))

    def upright_pictures(self) -> list[NDArray[np.uint8]]:
        """`rectified` for each of `facades`. Given corners get theirs even with a warning."""
        given = self._given or [(facade._rectangle, facade) for facade in self.facades]
        image = to_numpy(self._photo.image)
        return [rectangle.picture(self._photo, image) for rectangle, _ in given]

    def objects(self, class_name: str) -> Objects:
        """The whole objects of any class.

        Parameters
        ----------
        class_name : str
            One of `class_names`, in any letter case. The model's window class gives `windows`,
            and its door class `doors`.

        Returns
        -------
        Objects
        """
        keys = [class_key(name) for name in self.class_names]
        if not isinstance(class_name, str) or class_key(class_name) not in keys:
            known = ", ".join(self.class_names)
            raise InputError(f"the model has no class {class_name!r}: its classes are {known}")
        index = keys.index(class_key(class_name))
        if kind := self._meanings.kind_of(index):
            return self.windows if kind == WINDOW else self.doors
        if index not in self._others:
            with backend.device.holding(self.classes):
                [found] = find_others(
                    Stack.of([self.classes]), Stack.of([self.confidence]), [self._framing], [index]
                )
            self._others[index] = found.objects
        return self._others[index]

    def overlay(self, *, facades: bool = True) -> NDArray[np.uint8]:
        """The photo tinted by class, with a legend: the picture that `predict` saves.

        Parameters
        ----------
        facades : bool
            Whether to outline the facades. Without them, they are not searched for.

        Returns
        -------
        (h, w, 3) uint8 NumPy array
            At most 1,920 pixels a side.
        """
        names, colours = self.class_names, self._meanings.overlay_colours
        if self._painted is None:
            with backend.device.holding(self.classes):
                images, classes = Stack.of([self._photo.image]), Stack.of([self.classes])
                [painted] = overlays(images, [self._photo.reduction], classes, colours).pictures()
                picture = to_numpy(painted)
        else:
            picture = self._painted.copy()
        if facades and self.facades:
            picture = draw_outlines(picture, self.facades, self._framing)
        shown = np.flatnonzero(self.pixels)
        draw_legend(picture, [(names[index], tuple(colours[index].tolist())) for index in shown])
        return picture

    def to_dict(self, *, facades: bool = True) -> dict[str, Any]:
        """The photo's row of `summary.csv`, and under `"facades"` its rows of `facades.csv`.

        Parameters
        ----------
        facades : bool
            Without them, they are not searched for, and `"facades"` and their columns are None.

        Returns
        -------
        dict
            Plain values under the columns' names, ready for `json.dump`. None stands for a blank.
        """
        height, width = self.classes.shape
        shares = (self.pixels / max(self.pixels.sum(), 1)).tolist()
        row = {
            "width": width,
            "height": height,
            **self._figures(self, has_counts=not self.warnings),
            **{
                f"share_{name}": table_share(share)
                for name, share in zip(self.class_names, shares, strict=True)
            },
        }
        row["facades"] = self._facade_rows() if facades else None
        return row | main_columns(row)

    def to_coco(self, file_name: str = "photo") -> dict[str, Any]:
        """The windows and doors as a COCO document, like the `objects.json` of `predict`.

        Parameters
        ----------
        file_name : str
            What the document calls the photo.

        Returns
        -------
        dict
            Plain values, ready for `json.dump`. COCO puts x, the column, first.
        """
        height, width = self.classes.shape
        image = {"file_name": str(file_name), "width": width, "height": height}
        pieces = coco.document(COCO_INFO, KINDS, [image], [self.coco_annotations()])
        return dict(json.loads(b"".join(pieces)))

    def coco_annotations(self) -> list[dict[str, Any]]:
        """The annotations of `to_coco` without their ids, for a document of many photos."""
        kinds, objects = self._believed
        columns = (
            column.tolist() for column in (kinds, objects.boxes, objects.areas, objects.scores)
        )
        annotations = []
        for kind, box, area, score, polygon in zip(*columns, objects.polygons, strict=True):
            top, left, bottom, right = box
            outline = polygon[:, ::-1].ravel().tolist()
            if len(polygon) < 3:  # a thin object simplifies to a line, which COCO takes for a box
                outline = [left, top, right, top, right, bottom, left, bottom]
            annotations.append(
                {
                    "category_id": kind,
                    "segmentation": [outline],
                    "bbox": [left, top, right - left, bottom - top],
                    "area": area,
                    "score": round(score, 4),
                    "iscrowd": 0,
                }
            )
        return annotations

    def _facade_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "facade": number,
                "main": facade.main,
                "storeys": facade.storeys,
                **self._figures(facade, facade.has_whole_counts),
                **dict(zip(CORNER_COLUMNS, table_places(facade.corners), strict=True)),
                **{column: getattr(facade, column) for column in LAST_COLUMNS},
            }
            for number, facade in enumerate(self.facades, 1)
        ]

    def _figures(self, of: "FacadeResult | Facade", has_counts: bool) -> dict[str, Any]:
        """The columns that a photo's row and a facade's have in common."""
        roles = self._meanings.roles
        return {
            "windows": len(of.windows) if has_counts and roles.window else None,
            "doors": len(of.doors) if has_counts and roles.door else None,
            "window_to_wall_ratio": table_share(of.window_to_wall_ratio),
            "warning": " ".join(of.warnings) or None,
        }

    @cached_property
    def _found(self) -> tuple[Facade, ...]:
        return () if self.warnings else find_facades(self._labelled())

    def _labelled(self) -> LabelledPhoto:
        return LabelledPhoto(
            to_numpy(self._photo.image),
            self._photo.reduction,
            to_numpy(self.classes),
            self._sampled_confidence,
            self._framing,
            self.class_names,
            self._meanings.roles,
            self._meanings.scores,
            self.windows,
            self.doors,
        )

    @cached_property
    def _openings(self) -> Found:
        return self._pieces.found()

    @property
    def _believed(self) -> Found:
        kinds, objects = self._openings
        return Found(kinds[:0], objects.take(np.arange(0))) if self.warnings else self._openings

    def _glimpse(self) -> Glimpse:
        framing = self._framing
        with backend.device.holding(self.classes):
            colours, classes = backend.device.download(
                sampled(self._photo.image[framing.image_box.slices]),
                sampled(self.classes[framing.box.slices]),
            )
        return Glimpse(colours.reshape(-1, 3), classes[self._sampled_confidence > 0])

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        Image.fromarray(self.overlay()).save(content, "PNG", compress_level=1)
        return content.getvalue()


def results_of(
    photos: Sequence[Decoded],
    images: Stack,
    framings: Sequence[Framing],
    labels: tuple[Stack, Stack],
    meanings: ClassMeanings,
    *,
    for_job: bool = False,
    paint: bool = False,
    objects_of: Sequence[int] = (),
) -> list[FacadeResult]:
    """A result for each photo, from the batch's images, classes and confidences on the back end.

    Results `for_job` have no `confidence`, which no job writes, and their arrays are only borrowed:
    see `download`. With `paint` the overlays are made now, and so are the objects of the classes in
    `objects_of`. Asking a result for those then needs no back end.
    """
    (classes, confidence), count = labels, len(photos)
    pieces = find_openings(classes, confidence, framings, meanings.roles, meanings.scores.least)
    others: list[dict[int, Objects]] = [{} for _ in photos]
    if wanted := [index for index in objects_of if not meanings.kind_of(index)]:
        found = find_others(classes, confidence, framings, wanted)
        others = [{index: own.of_kind(index + 1) for index in wanted} for own in found]

    planes = zip(confidence.pictures(), framings, strict=True)
    samples = Stack.of([sampled(plane[framing.box.slices]) for plane, framing in planes])
    given, host = [photo.image for photo in photos], [None] * count
    stacks = {"classes": (classes, given), "samples": (samples, host)}
    if not for_job:
        stacks["confidence"] = confidence, given
    if paint:
        reductions = [photo.reduction for photo in photos]
        stacks["painted"] = overlays(images, reductions, classes, meanings.overlay_colours), host
    fetched = dict(zip(stacks, pictures_in_kind([*stacks.values()], for_job), strict=True))
    return [
        FacadeResult(
            fetched["classes"][place],
            None if for_job else fetched["confidence"][place],
            meanings,
            photo,
            framings[place],
            pieces[place],
            fetched["samples"][place],
            fetched["painted"][place] if paint else None,
            others[place],
        )
        for place, photo in enumerate(photos)
    ]
