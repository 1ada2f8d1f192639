"""The whole pipeline on synthetic facades."""

import logging
import os
from pathlib import Path

from gpufacade.datasets.opening import open_dataset
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.errors import OutputError
from gpufacade.execution.runner import Progress
from gpufacade.jobs.outputs import check_folder, locked, writing
from gpufacade.jobs.predict import predict_to_folder
from gpufacade.models.training import train
from gpufacade.report.evaluation import write_report
from gpufacade.studies.evaluation import evaluate
from gpufacade.studies.scores import Evaluation

log = logging.getLogger(__name__)

TRAINING_PHOTOS, TEST_PHOTOS = 24, 8
SHAPE = (288, 384)


def run_demo(out: Path, progress: Progress | None = None) -> tuple[Evaluation, Path, Path]:
    """Draw, train, score and label. Gives the scores, the overlays' folder and the report."""
    outputs = [out / name for name in ("synthetic", "demo.model", "labelled", "report.html")]
    drawn, model_file, labelled, page = outputs
    lock = out / ".gpufacade-demo"
    check_folder(out)
    if not lock.exists() and (taken := next(filter(os.path.lexists, outputs), None)):
        raise OutputError(f"{taken} is not the demo's and is in the way: choose another folder")
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        with locked(lock):
            log.info("Drawing %d synthetic facades in %s", TRAINING_PHOTOS + TEST_PHOTOS, drawn)
            write_dataset(drawn, TRAINING_PHOTOS, TEST_PHOTOS, shape=SHAPE)
            data = open_dataset(drawn)
            model = train(data, progress=progress)
            model.save(model_file)
            unseen = data.for_testing()
            scores = evaluate(model, unseen, progress=progress)
            photos = [sample.path for sample in unseen.samples]
            predict_to_folder(photos, labelled, model, overwrite=True, progress=progress)
            write_report(scores, model, unseen, page, model_file.name)
    return scores, labelled / "overlays", page
