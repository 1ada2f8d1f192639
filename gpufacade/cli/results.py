"""The commands' results, as text for standard output."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from gpufacade.cli.console import printable

if TYPE_CHECKING:
    from gpufacade.facades.roles import Roles
    from gpufacade.jobs.resume import Tally
    from gpufacade.models.model import FacadeModel
    from gpufacade.studies.scores import Evaluation
    from gpufacade.studies.selection import Selection
    from gpufacade.studies.trial import Trial


def show(text: str) -> None:
    typer.echo(printable(text))


def show_table(rows: list[list[str]], align: str) -> None:
    """`align` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, align, widths, strict=True)
        show("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())


def show_tally(tally: "Tally", verb: str, out: Path) -> None:
    counts = [f"{tally.new:,} {verb}"]
    counts += [f"{tally.resumed:,} already done"] * bool(tally.resumed)
    counts += [f"{tally.skipped:,} skipped"] * bool(tally.skipped)
    show(f"Photos: {', '.join(counts)}. Results: {out}")


def show_model(model: "FacadeModel") -> None:
    height = round(math.sqrt(model.working_pixels * 3 / 4))
    facts = {
        "preset": model.preset,
        "classes": ", ".join(model.class_names),
        "scale": f"{model.working_pixels:,} pixels, such as {round(height * 4 / 3)}×{height}",
        "size": f"{model.file_size:,} bytes",
        "fingerprint": model.fingerprint,
    }
    show_table([[f"{key}:", value] for key, value in facts.items()], "<<")
    show_roles(model.class_names, model.roles)


def show_roles(class_names: Sequence[str], roles: "Roles") -> None:
    show("Roles:")
    for role, indices in roles._asdict().items():
        show(f"  {role + ':':<8}{', '.join(class_names[index] for index in indices) or 'none'}")
    if lacking := [role for role in ("window", "wall") if not getattr(roles, role)]:
        options = " ".join(f"--role {role}=CLASS" for role in lacking)
        show(
            f"There will be no window-to-wall ratio, as no class is a {' or a '.join(lacking)}. "
            f"If one is, train with {options}."
        )


def show_evaluation(scores: "Evaluation") -> None:
    rows = [["class", "recall", "precision", "IoU"]]
    for name, own in scores.per_class.items():
        rows.append([name, *(_score(own[key]) for key in ("recall", "precision", "iou"))])
    show_table(rows, "<>>>")
    if objects := scores.objects:
        rows = [["whole objects", "recall", "precision", "F1", "annotated", "found"]]
        for name, it in objects.items():
            shares = map(_score, (it.recall, it.precision, it.f1))
            rows.append([name, *shares, f"{it.annotated:,}", f"{it.found:,}"])
        show("")
        show_table(rows, "<>>>>>")
    show(
        f"\n{len(scores.photos):,} photos: pixel accuracy {_score(scores.pixel_accuracy)}, "
        f"class accuracy {_score(scores.class_accuracy)}, mean IoU {_score(scores.mean_iou)}"
    )
    windows = scores.windows
    if windows.annotated or windows.found:
        show(
            f"Whole windows at IoU 0.5: precision {_score(windows.precision)}, "
            f"recall {_score(windows.recall)}, F1 {_score(windows.f1)} "
            f"({windows.found:,} found, {windows.annotated:,} annotated)"
        )
    if not math.isnan(scores.ratio_error):
        show(
            f"Window-to-wall ratio: mean absolute error {_score(scores.ratio_error)}, "
            f"bias {scores.ratio_bias:+.3f}; always guessing the median errs by "
            f"{_score(scores.ratio_baseline_error)}"
        )
        if blank := len(scores.blank_photos):
            show(
                f"That counts the median for the {blank:,} photos with a warning and no ratio. "
                f"Without them the error is {_score(scores.ratio_error_without_blanks)}"
            )


def show_trial(trial: "Trial | None", photos: int) -> None:
    from gpufacade.io.listing import some

    if trial is None:
        show("It was not compared with the old model, as no photo could be held out.")
        return
    measures: dict[str, Callable[[Evaluation], float]] = {
        "pixel accuracy": lambda it: it.pixel_accuracy,
        "mean IoU": lambda it: it.mean_iou,
        "window IoU": trial.window_iou,
        "window F1": lambda it: it.windows.f1,
        "ratio error": lambda it: it.ratio_error,
    }
    rows = [[name, _score(of(trial.old)), _score(of(trial.new))] for name, of in measures.items()]
    held_out = [photo.name for photo in trial.new.photos]
    show(f"\nTrained again without {len(held_out)} of the {photos:,} photos, and scored on those:")
    show_table([["", "old", "new"], *rows], "<>>")
    show(f"Held out: {some(held_out)}. The saved model has learnt from them too.")
    if seen := sum(photo.seen_in_training for photo in trial.old.photos):
        show(f"The old model had been trained on {seen} of them, which favours it.")


def show_selection(selection: "Selection") -> None:
    rows = [["class", "error", 'always "no"', "leading features"]]
    for (region_set, name), study in selection.studies.items():
        if region_set == selection.region_sets[0]:
            leading = ", ".join(feature for feature, _ in selection.ranking(name)[:3])
            rows.append([name, _score(study.error[-1]), _score(study.baseline_error), leading])
    show_table(rows, "<>><")
    for (region_set, name), reason in selection.skipped.items():
        if region_set == selection.region_sets[0]:
            show(f"Not studied: {name} ({reason})")


def _score(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"
