"""A trained model: its classes, its file, and a class for each pixel of a photo."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from gpufacade import backend
from gpufacade.backend.arrays import checked_image, in_kind, on_callers_device, on_device
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.errors import InputError, ModelError
from gpufacade.features.extraction import read_ahead
from gpufacade.features.signature import SIGNATURE_BYTES, is_among, signatures
from gpufacade.geometry.resizing import frames_with, resized
from gpufacade.io.files import write_atomically
from gpufacade.io.photos import Decoded, read_reduced
from gpufacade.models.model_file import MAX_BYTES, is_whole, reading, require, unpack
from gpufacade.models.presets import MAX_CLASSES, MAX_WORKING_PIXELS, PRESETS
from gpufacade.models.roles import Roles

BUNDLED = ("street", "rectified")

_BUNDLED_FOLDER = Path(__file__).parent / "bundled"


class Labeller(Protocol):
    """What a preset's module builds from a model file's settings and arrays."""

    def scores(self, images: Stack) -> Stack:
        """For each RGB image, a map of K uint8 scores out of about 255, which may be coarser."""


class FacadeModel:
    """Gives each pixel of a photo a class. Get one from `FacadeModel.load` or `gpufacade.train`.

    It works at the scale that it was trained at, about `working_pixels` a photo, and answers at
    the photo's size.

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
            self._learnt = np.flatnonzero([c["learnt"] for c in header["classes"]])
            self._signatures = arrays["signatures"]
            self._check()
            module = import_module(f"gpufacade.models.presets.{self.preset}")
            self._labeller: Labeller = module.Labeller(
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
        known = self._signatures
        require(known.dtype == np.uint8 and known.shape[1:] == (SIGNATURE_BYTES,), "signatures")

    @classmethod
    def load(cls, name: str | os.PathLike[str]) -> "FacadeModel":
        """Open a bundled model, `"street"` or `"rectified"`, or a file that `save` wrote."""
        if not isinstance(name, str | os.PathLike):
            raise InputError(f"a model is loaded by its name or path, not from {name!r:.60}")
        path = _BUNDLED_FOLDER / f"{name}.model" if name in BUNDLED else Path(name)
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
        """Write the model as one file, whole or not at all."""
        with write_atomically(Path(path)) as file:
            file.write(self._content)

    def __reduce__(self) -> tuple[Callable[[bytes], "FacadeModel"], tuple[bytes]]:
        return type(self), (self._content,)

    def __repr__(self) -> str:
        return f"<FacadeModel {self.preset}: {', '.join(self.class_names)}>"

    @on_callers_device
    def predict(self, image: Any) -> Array:
        """An (H, W, 3) uint8 image's classes: (H, W) uint8 indices into `class_names`."""
        return self._classes([Decoded.whole(checked_image(image))])[0]

    @on_callers_device
    def predict_proba(self, image: Any) -> Array:
        """(H, W, K) float32 class scores that sum to 1, in steps of about 1/255.

        Their `argmax` over the last axis is exactly `predict(image)`.
        """
        image = checked_image(image)
        images = Stack.of([image])
        [scores] = resized(
            self._scores(images, images.frames), images.frames, cubic=False
        ).pictures()
        xp = backend.xp
        shares = scores.astype(xp.float32)
        shares /= scores.sum(axis=2, dtype=xp.int32).astype(xp.float32)[:, :, None]
        return in_kind(shares, image)

    def predict_many(self, photos: Iterable[Any]) -> Iterator[Array]:
        """Lazily yield the classes of each array or path, in order, working in batches.

        A large JPEG is decoded at reduced size, as the commands do, so its classes may differ a
        little from `predict(read_image(path))`.
        """
        decoded = read_ahead(photos, lambda path: read_reduced(path, self.working_pixels))
        return backend.device.map_batches(self._classes, decoded, lambda photo: photo.image.shape)

    def predict_batch(self, images: Sequence[Any]) -> list[tuple[Array, Array]]:
        """For each image, its classes and their scores: two (H, W) uint8."""
        checked = [checked_image(image) for image in images]
        return list(backend.device.map_batches(self._with_scores, checked, lambda it: it.shape))

    @on_callers_device
    def was_trained_on(self, image: Any) -> bool:
        """Whether the image is one of the training photos, perhaps resized or saved again."""
        return self.recognises(Stack.of([checked_image(image)]))[0]

    def recognises(self, images: Stack) -> list[bool]:
        """`was_trained_on` for a batch on the back end."""
        return [is_among(signature, self._signatures) for signature in signatures(images)]

    def label(self, images: Stack, frames: Frames) -> tuple[Stack, Stack]:
        """For a batch on the back end, the uint8 classes and their scores at the photos' shapes."""
        classes, confidence = backend.resize.winners(self._scores(images, frames), frames)
        return Stack(frames, classes), Stack(frames, confidence)

    def _classes(self, photos: list[Decoded]) -> list[Array]:
        images = [photo.image for photo in photos]
        classes, _ = self.label(Stack.of(images), Frames(photo.shape for photo in photos))
        return _handed_back(classes.pictures(), images)

    def _with_scores(self, images: list[Array]) -> list[tuple[Array, Array]]:
        stack = Stack.of(images)
        classes, confidence = self.label(stack, stack.frames)
        planes = _handed_back(classes.pictures() + confidence.pictures(), images * 2)
        return list(zip(planes[: len(images)], planes[len(images) :], strict=True))

    def _scores(self, images: Stack, frames: Frames) -> Stack:
        """`frames` has the photos' own shapes, which reduced images have only to within a pixel."""
        found = self._labeller.scores(resized(images, frames_with(self.working_pixels, frames)))
        if len(self._learnt) == len(self.class_names):
            return found
        widened = backend.xp.zeros((found.frames.pixels, len(self.class_names)), np.uint8)
        widened[:, backend.device.resident(self._learnt)] = found.values
        return Stack(found.frames, widened)


def _handed_back(planes: list[Array], images: list[Array]) -> list[Array]:
    """Each plane where its image is, after one wait at most, and in memory of its own."""
    pairs = list(zip(planes, map(on_device, images), strict=True))
    fetched = iter(backend.device.download(*(plane for plane, stays in pairs if not stays)))
    return [plane.copy() if stays else next(fetched) for plane, stays in pairs]
