"""A trained model: its classes, its file, and what it finds in photos."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.arrays import in_kind, on_callers_device, pictures_in_kind
from gpufacade.backend.contract import MAX_SIDE, SHRUNK_PHOTOS, Array
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.errors import InputError, ModelError
from gpufacade.facades.legend import overlay_colours
from gpufacade.facades.result import ClassMeanings, FacadeResult, results_of
from gpufacade.facades.roles import Roles, filler_class
from gpufacade.features.signature import SIGNATURE_BYTES, is_among, signatures
from gpufacade.geometry.framing import Framing, find_framings, in_photos
from gpufacade.geometry.projections import check_projection
from gpufacade.geometry.resizing import resized
from gpufacade.io.files import write_atomically
from gpufacade.io.photos import Decoded, as_image, decoded, detached, read_ahead, read_ahead_or_skip
from gpufacade.models.model_file import MAX_BYTES, Arrays, is_whole, reading, require, unpack
from gpufacade.models.presets import MAX_CLASSES, MAX_WORKING_PIXELS, PRESETS, preset_module
from gpufacade.models.view_scoring import Labeller, ViewScorer

Framer: TypeAlias = Callable[[Sequence[Decoded]], list[Framing]]

DEFAULT_MODEL = "street-dino"
BUNDLED = (DEFAULT_MODEL, "street", "rectified")
BUNDLED_FOLDER = Path(__file__).parent / "bundled"

_READERS: dict[str, Callable[[Iterable[Any], int], Iterator[Decoded | None]]] = {
    "raise": read_ahead,
    "skip": read_ahead_or_skip,
}


class FacadeModel:
    """Gives each pixel of a photo a class. Get one from `FacadeModel.load` or `gpufacade.train`.

    It works at the scale that it was trained at, and answers at the photo's size. A photo is an
    (H, W, 3) array, a path, bytes, a file object or a PIL image. A large JPEG is decoded at
    reduced size, as the commands do, so its classes may differ a little from those of its array.

    Attributes
    ----------
    class_names : tuple of str
    colours : (K, 3) uint8 array
        The palette of its label files.
    roles : Roles
        The indices of the classes that are `window`, `door` and `wall`.
    working_pixels : int
        The area to which it resizes each photo.
    preset : str
    fingerprint : str
        The SHA-256 of its file.

    Examples
    --------
    >>> import gpufacade as gf, numpy as np
    >>> model = gf.FacadeModel.load("street")
    >>> "window" in model.class_names
    True
    >>> model.predict(np.zeros((30, 40, 3), np.uint8)).shape
    (30, 40)
    """

    def __init__(self, content: bytes, source: str = "the model") -> None:
        """Read a model from its file's bytes; `source` names it in errors."""
        self._content = content
        self.fingerprint = hashlib.sha256(content).hexdigest()
        with reading(source):
            header, arrays = unpack(content, source)
            self.preset: str = header["preset"]
            self.class_names: tuple[str, ...] = tuple(c["name"] for c in header["classes"])
            self.colours = np.array([c["colour"] for c in header["classes"]], np.uint8)
            self.roles = Roles(*(tuple(header["roles"][role]) for role in Roles._fields))
            self.working_pixels: int = header["working_pixels"]
            self._aspect: float = header.get("aspect", 1.0)
            self._learnt = np.flatnonzero([c["learnt"] for c in header["classes"]])
            self._signatures = arrays["signatures"]
            self._check()
            self._labeller: Labeller = preset_module(self.preset).Labeller(
                header["settings"], arrays, len(self._learnt)
            )

    def _check(self) -> None:
        count = len(self.class_names)
        require(self.preset in PRESETS, "preset")
        require(all(isinstance(name, str) for name in self.class_names), "class names")
        require(0 < len(set(self.class_names)) == count <= MAX_CLASSES, "class names")
        require(self.colours.shape == (count, 3), "colours")
        require(all(is_whole(k, 0, count - 1) for role in self.roles for k in role), "roles")
        require(is_whole(self.working_pixels, 1, MAX_WORKING_PIXELS), "scale")
        require(0 < self._aspect <= MAX_SIDE, "aspect")
        known = self._signatures
        require(known.dtype == np.uint8 and known.shape[1:] == (SIGNATURE_BYTES,), "signatures")

    @classmethod
    def load(cls, name: str | os.PathLike[str] = DEFAULT_MODEL) -> "FacadeModel":
        """Open a model.

        Parameters
        ----------
        name : str or path
            A bundled model, `"street-dino"`, `"street"` or `"rectified"`, or a file that `save`
            wrote. The first, the default, downloads its backbone once.
        """
        if not isinstance(name, str | os.PathLike):
            raise InputError(f"a model is loaded by its name or path, not from {name!r:.60}")
        path = BUNDLED_FOLDER / f"{name}.model" if name in BUNDLED else Path(name)
        try:
            if path.stat().st_size > MAX_BYTES:
                raise ModelError(f"{path} is too large to be a gpufacade model")
            return cls(path.read_bytes(), str(path))
        except OSError as error:
            raise ModelError(
                f"cannot read the model {path}: {error.strerror}. "
                f"Give a model file, or one of: {', '.join(BUNDLED)}"
            ) from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file, whole or not at all.

        Parameters
        ----------
        path : path
            An existing file is replaced.
        """
        with write_atomically(Path(path)) as file:
            file.write(self._content)

    def unpacked(self) -> tuple[dict[str, Any], Arrays]:
        """The header and the arrays of its file, for training to go on from."""
        return unpack(self._content, "the model")

    def __reduce__(self) -> tuple[Callable[[bytes], "FacadeModel"], tuple[bytes]]:
        return type(self), (self._content,)

    def __repr__(self) -> str:
        return f"<FacadeModel {self.preset}: {', '.join(self.class_names)}>"

    @property
    def file_size(self) -> int:
        """In bytes."""
        return len(self._content)

    @cached_property
    def overlay_colours(self) -> NDArray[np.uint8]:
        """(K, 3) uint8: `colours`, or others where those cannot be told apart."""
        return overlay_colours(self.class_names, self.colours)

    @on_callers_device
    def measure(self, photo: Any, projection: str = "auto") -> FacadeResult:
        """Find a photo's classes, its windows and doors, and its window-to-wall ratio.

        Parameters
        ----------
        photo : photo
        projection : {"auto", "flat", "sphere"}
            Whether a photo is an equirectangular panorama. `auto` goes by its tags and its edges.

        Returns
        -------
        FacadeResult
            With the same figures as `gpufacade predict` writes.
        """
        return self._results(projection, [decoded(detached(photo), self.working_pixels)])[0]

    @overload
    def measure_many(
        self, photos: Iterable[Any], projection: str = ..., *, on_error: Literal["raise"] = ...
    ) -> Iterator[FacadeResult]: ...
    @overload
    def measure_many(
        self, photos: Iterable[Any], projection: str = ..., *, on_error: Literal["skip"]
    ) -> Iterator[FacadeResult | None]: ...
    def measure_many(
        self, photos: Iterable[Any], projection: str = "auto", *, on_error: str = "raise"
    ) -> Iterator[FacadeResult | None]:
        """`measure` for many photos: lazily, in order, in batches and on all cores.

        Parameters
        ----------
        photos : iterable of photos
            Of any sizes.
        projection : str
            As for `measure`.
        on_error : {"raise", "skip"}
            With `skip`, a photo that cannot be read is logged, and None stands in its place.

        Yields
        ------
        FacadeResult
        """
        check_projection(projection)
        return self._in_batches(partial(self._results, projection), photos, on_error)

    @on_callers_device
    def predict(self, image: Any) -> Array:
        """Only a photo's classes.

        Parameters
        ----------
        image : photo

        Returns
        -------
        (H, W) uint8 array
            Indices into `class_names`.
        """
        return self._classes([decoded(image, self.working_pixels)])[0]

    def predict_many(self, photos: Iterable[Any], *, on_error: str = "raise") -> Iterator[Array]:
        """`predict` for many photos: lazily, in order, in batches and on all cores.

        Parameters
        ----------
        photos : iterable of photos
            Of any sizes.
        on_error : str
            As for `measure_many`.

        Yields
        ------
        (H, W) uint8 array
        """
        return self._in_batches(self._classes, photos, on_error)

    def predict_batch(self, images: Sequence[Any]) -> list[tuple[Array, Array]]:
        """The classes of some photos, and how sure the model is of them.

        Parameters
        ----------
        images : list of photos
            Of any sizes.

        Returns
        -------
        list of pairs of (H, W) uint8 arrays
            The classes, and their scores out of 255.
        """
        return list(self._in_batches(self._classes_and_confidence, images))

    @on_callers_device
    def predict_proba(self, image: Any) -> Array:
        """Every class's score at each pixel.

        Parameters
        ----------
        image : photo

        Returns
        -------
        (H, W, K) float32 array
            Scores that sum to 1, in steps of about 1/255. Their `argmax` over the last axis is
            exactly `predict(image)`.
        """
        xp, photo = backend.xp, decoded(image, self.working_pixels)
        [framing] = self.framings([photo])
        coarse = self._scores(Stack.of([photo.image]), [framing])
        [scores] = resized(coarse, Frames([framing.box.shape]), cubic=False).pictures()
        scores = framing.placed(scores, np.arange(len(self.class_names)) == self._filler)
        shares = scores.astype(xp.float32)
        shares /= scores.sum(axis=2, dtype=xp.int32).astype(xp.float32)[:, :, None]
        return in_kind(shares, image)

    @on_callers_device
    def was_trained_on(self, image: Any) -> bool:
        """Whether a photo is one of the training photos, perhaps resized or saved again.

        Parameters
        ----------
        image : photo
        """
        return self.recognises(Stack.of([as_image(image)]))[0]

    def recognises(self, images: Stack) -> list[bool]:
        """`was_trained_on` for a job's batch, which is on the back end."""
        return [is_among(signature, self._signatures) for signature in signatures(images)]

    def framings(self, photos: Sequence[Decoded], projection: str = "auto") -> list[Framing]:
        """How this model looks at each photo of a job's batch."""
        return self.framer(projection)(photos)

    def framer(self, projection: str = "auto") -> Framer:
        """`framings` as a function that does not hold the model, for a job's first step."""
        check_projection(projection)
        return partial(
            find_framings,
            working_pixels=self.working_pixels,
            usual_aspect=self._aspect,
            rig=self._labeller.rig,
            projection=projection,
        )

    def measure_batch(
        self,
        photos: Sequence[Decoded],
        images: Stack,
        framings: Sequence[Framing],
        *,
        for_job: bool = True,
        paint: bool = False,
        objects_of: Sequence[int] = (),
    ) -> list[FacadeResult]:
        """`measure` for a job's batch, whose images are on the back end: see `results_of`."""
        labels = self._labels(images, framings)
        meanings = ClassMeanings(
            self.class_names, self.roles, self.overlay_colours, self._labeller.window_scores
        )
        return results_of(
            photos,
            images,
            framings,
            labels,
            meanings,
            for_job=for_job,
            paint=paint,
            objects_of=objects_of,
        )

    def _in_batches(
        self,
        work: Callable[[list[Decoded]], list[Any]],
        photos: Iterable[Any],
        on_error: str = "raise",
    ) -> Iterator[Any]:
        def around_gaps(batch: list[Decoded | None]) -> list[Any]:
            readable = [photo for photo in batch if photo]
            answers = iter(work(readable) if readable else ())
            return [photo and next(answers) for photo in batch]

        if on_error not in _READERS:
            raise InputError(f"on_error must be 'raise' or 'skip', not {on_error!r}")
        ahead = _READERS[on_error](photos, self.working_pixels)
        return backend.device.map_batches(
            around_gaps, ahead, lambda photo: photo.batch_shape if photo else (0, 0), SHRUNK_PHOTOS
        )

    def _results(self, projection: str, photos: list[Decoded]) -> list[FacadeResult]:
        framings = self.framings(photos, projection)
        images = Stack.of([photo.image for photo in photos])
        return self.measure_batch(photos, images, framings, for_job=False)

    def _classes(self, photos: list[Decoded]) -> list[Array]:
        images, framings = [photo.image for photo in photos], self.framings(photos)
        return pictures_in_kind([(self._labels(Stack.of(images), framings)[0], images)])[0]

    def _classes_and_confidence(self, photos: list[Decoded]) -> list[tuple[Array, Array]]:
        images, framings = [photo.image for photo in photos], self.framings(photos)
        labels = self._labels(Stack.of(images), framings)
        return list(zip(*pictures_in_kind([(it, images) for it in labels]), strict=True))

    def _labels(self, images: Stack, framings: Sequence[Framing]) -> tuple[Stack, Stack]:
        """The uint8 classes and their scores, at the photos' own shapes."""
        boxes = Frames(framing.box.shape for framing in framings)
        classes, confidence = backend.resize.winners(self._scores(images, framings), boxes)
        return (
            in_photos(Stack(boxes, classes), framings, self._filler),
            in_photos(Stack(boxes, confidence), framings, 0),
        )

    def _scores(self, images: Stack, framings: Sequence[Framing]) -> Stack:
        """Coarse maps for the framings' boxes, with a score for every class."""
        scorer = ViewScorer(
            self._labeller, self.working_pixels, self.class_names, self.roles, self._learnt
        )
        return scorer.scores(images, framings)

    @cached_property
    def _filler(self) -> int:
        return filler_class(self.class_names, self.roles)
