"""A trained model: its classes, its file, and a class for each pixel of a photo."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from gpufacade import backend
from gpufacade.backend.arrays import checked_image, in_kind, on_callers_device
from gpufacade.backend.contract import Array
from gpufacade.errors import InputError, ModelError
from gpufacade.features.extraction import read_ahead, stack_images
from gpufacade.features.signature import SIGNATURE_BYTES, is_among, signature
from gpufacade.geometry.resizing import filtered, resized, resizing_taps, shape_with
from gpufacade.io.files import write_atomically
from gpufacade.models.model_file import MAX_BYTES, is_whole, reading, require, unpack
from gpufacade.models.presets import MAX_CLASSES, MAX_WORKING_PIXELS, PRESETS
from gpufacade.models.roles import Roles

BUNDLED = ("street", "rectified")

_BUNDLED_FOLDER = Path(__file__).parent / "bundled"
_SCORES_AT_ONCE = 1 << 25


class Labeller(Protocol):
    """What a preset's module builds from a model file's settings and arrays."""

    def scores(self, images: Array) -> list[Array]:
        """For each of (P, H, W, 3) images, an (h, w, K) uint8 map of scores out of about 255."""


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

    def predict(self, image: Any) -> Array:
        """An (H, W, 3) uint8 image's classes: (H, W) uint8 indices into `class_names`."""
        return self.predict_batch([image])[0][0]

    @on_callers_device
    def predict_proba(self, image: Any) -> Array:
        """(H, W, K) float32 class scores that sum to 1, in steps of about 1/255.

        Their `argmax` over the last axis is exactly `predict(image)`.
        """
        image = checked_image(image)
        scores = resized(self._scores([image])[0], image.shape[:2], cubic=False)
        xp = backend.xp
        shares = scores.astype(xp.float32)
        shares /= scores.sum(axis=2, dtype=xp.int32).astype(xp.float32)[:, :, None]
        return in_kind(shares, image)

    def predict_many(self, photos: Iterable[Any]) -> Iterator[Array]:
        """Lazily yield `predict` of each array or path, in order, working in batches."""
        return backend.device.map_batches(
            lambda images: [classes for classes, _ in self.predict_batch(images)],
            read_ahead(photos),
            lambda image: tuple(image.shape),
        )

    def predict_batch(self, images: Sequence[Any]) -> list[tuple[Array, Array]]:
        """For images of one shape, each one's classes and their scores: two (H, W) uint8."""
        images = [checked_image(image) for image in images]
        shapes = {tuple(image.shape) for image in images}
        if len(shapes) > 1:
            raise InputError(f"the images must have one shape, not {sorted(shapes)}")
        if not images:
            return []
        with backend.device.holding(*images):
            found = [_winners(scores, images[0].shape) for scores in self._scores(images)]
            return [
                (in_kind(classes, image), in_kind(confidence, image))
                for (classes, confidence), image in zip(found, images, strict=True)
            ]

    @on_callers_device
    def was_trained_on(self, image: Any) -> bool:
        """Whether the image is one of the training photos, perhaps resized or saved again."""
        return is_among(signature(backend.device.upload(checked_image(image))), self._signatures)

    def _scores(self, images: Sequence[Array]) -> list[Array]:
        shape = shape_with(self.working_pixels, images[0].shape)
        working = [resized(backend.device.upload(image), shape) for image in images]
        found = self._labeller.scores(stack_images(working))
        if len(self._learnt) == len(self.class_names):
            return found
        widened = backend.xp.zeros(
            (len(found), *found[0].shape[:2], len(self.class_names)), np.uint8
        )
        widened[..., backend.device.upload(self._learnt)] = backend.xp.stack(found)
        return list(widened)


def _winners(scores: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The winners of the scores stretched to a photo, in strips: K planes of it may not fit."""
    height, width = shape[:2]
    rows = resizing_taps(scores.shape[0], height, cubic=False)
    columns = resizing_taps(scores.shape[1], width, cubic=False)
    classes, confidence = backend.xp.empty((2, height, width), np.uint8)
    step = max(1, _SCORES_AT_ONCE // (width * scores.shape[2]))
    for top in range(0, height, step):
        strip = slice(top, top + step)
        stretched = filtered(scores, rows[strip], columns)
        classes[strip], confidence[strip] = backend.resize.winners(stretched)
    return classes, confidence
