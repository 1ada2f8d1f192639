"""The page that shows a model's scores, and where it is wrong in its worst and best photos."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.arrays import to_numpy
from gpufacade.io.files import PathLike
from gpufacade.learning import metrics
from gpufacade.report.overlay import overlay, shrink, shrink_classes
from gpufacade.report.page import jpeg_url, write_page

if TYPE_CHECKING:
    from gpufacade.datasets.dataset import Dataset
    from gpufacade.models.model import FacadeModel
    from gpufacade.studies.scores import Evaluation, PhotoScore

WRONG = (230, 0, 40)
VOID_STRIPES = ((40, 40, 40), (215, 215, 215))

_EXAMPLES = 4  # at each end of the ranking
_PICTURE_SIDE = 1024
_STRIPES_ON_A_SIDE = 128


def write_report(
    evaluation: "Evaluation",
    model: "FacadeModel",
    data: "Dataset",
    out: PathLike,
    model_name: str | None = None,
) -> None:
    """Write what `evaluate(model, data)` returned as one offline HTML file.

    The page identifies the model by its fingerprint, and by `model_name` if that is given.
    """
    scored = [photo for photo in evaluation.photos if photo.pixels]
    ranked = sorted(scored, key=lambda photo: photo.pixel_accuracy)
    worst = ranked[: min(_EXAMPLES, (len(ranked) + 1) // 2)]
    best = ranked[len(worst) :][::-1][:_EXAMPLES]
    true_pixels = evaluation.confusion.sum(axis=1)
    write_page(
        "evaluation.html",
        out,
        evaluation=evaluation,
        model=model,
        model_name=model_name,
        data_name=data.path.name,
        split=data.split,
        class_shares=metrics.share(true_pixels, true_pixels.sum()),
        worst=[(photo, _pictures(photo, evaluation, model)) for photo in worst],
        best=[(photo, _pictures(photo, evaluation, model)) for photo in best],
        wrong_colour=WRONG,
        void_stripes=VOID_STRIPES,
    )


def _pictures(
    photo: "PhotoScore", evaluation: "Evaluation", model: "FacadeModel"
) -> dict[str, str]:
    image, annotation = photo.sample.read()
    image = to_numpy(shrink(image, _PICTURE_SIDE))
    found = evaluation.from_model[model.predict(photo.sample.photo)]
    class_maps = evaluation.from_data[annotation.class_map], found
    truth, predicted = (to_numpy(shrink_classes(each, _PICTURE_SIDE)) for each in class_maps)
    void = truth < 0
    pictures = {
        "Photo": image,
        "Truth": _striped(overlay(image, truth, evaluation.colours), void),
        "Prediction": overlay(image, predicted, evaluation.colours),
        "Wrong pixels": _striped(_pale_but_for(image, truth != predicted), void),
    }
    return {caption: jpeg_url(picture) for caption, picture in pictures.items()}


def _pale_but_for(image: NDArray[np.uint8], wrong: NDArray[np.bool_]) -> NDArray[np.uint8]:
    pale = 128 + image.mean(axis=2, keepdims=True) / 2
    return np.where(wrong[..., None], WRONG, pale).astype(np.uint8)


def _striped(picture: NDArray[np.uint8], void: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Void gets stripes, since any plain colour could be taken for a class or a shadow."""
    diagonal = np.add.outer(np.arange(void.shape[0]), np.arange(void.shape[1]))
    stripe = diagonal // max(2, max(void.shape) // _STRIPES_ON_A_SIDE)
    return np.where(void[..., None], np.array(VOID_STRIPES, np.uint8)[stripe % 2], picture)
