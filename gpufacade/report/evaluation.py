"""The page that shows a model's scores, with its best and worst photos beside their truth."""

from typing import TYPE_CHECKING

from gpufacade.backend.arrays import to_numpy
from gpufacade.io.files import PathLike
from gpufacade.learning import metrics
from gpufacade.report.overlay import overlay, shrink
from gpufacade.report.page import jpeg_url, write_page

if TYPE_CHECKING:
    from gpufacade.datasets.dataset import Dataset
    from gpufacade.models.model import FacadeModel
    from gpufacade.studies.scores import Evaluation, PhotoScore

_EXAMPLES = 4  # at each end of the ranking
_PICTURE_SIDE = 800


def write_report(
    evaluation: "Evaluation", model: "FacadeModel", data: "Dataset", out: PathLike
) -> None:
    """Write what `evaluate(model, data)` returned as one offline HTML file."""
    scored = [photo for photo in evaluation.photos if photo.pixels]
    ranked = sorted(scored, key=lambda photo: photo.pixel_accuracy, reverse=True)
    best = ranked[: min(_EXAMPLES, (len(ranked) + 1) // 2)]
    worst = ranked[len(best) :][::-1][:_EXAMPLES]
    true_pixels = evaluation.confusion.sum(axis=1)
    write_page(
        "evaluation.html",
        out,
        evaluation=evaluation,
        preset=model.preset,
        data_name=data.path.name,
        split=data.split,
        class_shares=metrics.share(true_pixels, true_pixels.sum()),
        confusion_shares=metrics.share(evaluation.confusion, true_pixels[:, None]),
        best=[(photo, _pictures(photo, evaluation, model)) for photo in best],
        worst=[(photo, _pictures(photo, evaluation, model)) for photo in worst],
    )


def _pictures(
    photo: "PhotoScore", evaluation: "Evaluation", model: "FacadeModel"
) -> dict[str, str]:
    image = photo.sample.read_image()
    truth = evaluation.from_data[photo.sample.read_annotation().class_map]
    predicted = model.measure(photo.sample.photo).classes
    pictures = {
        "Photo": to_numpy(shrink(image, _PICTURE_SIDE)),
        "Truth": overlay(image, truth, evaluation.colours, _PICTURE_SIDE),
        "Prediction": overlay(image, predicted, evaluation.colours, _PICTURE_SIDE),
    }
    return {caption: jpeg_url(picture) for caption, picture in pictures.items()}
