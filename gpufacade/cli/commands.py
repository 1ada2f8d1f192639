"""The commands."""

import json
import platform
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gpufacade as gf
from gpufacade.cli import options as opt
from gpufacade.cli import results
from gpufacade.cli.console import log
from gpufacade.cli.results import show
from gpufacade.geometry.projections import PROJECTIONS
from gpufacade.jobs.export_formats import EXPORTS
from gpufacade.models.presets import PRESETS

if TYPE_CHECKING:
    from gpufacade.execution.runner import Progress

app = typer.Typer(
    help="Find and classify the parts of buildings in facade photos.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help loads faster, and users' names are never read as markup
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

# How earlier outputs are told from the user's own files, which are never replaced.
_MODEL_MARK = b'"format": "gpufacade model"'
_PAGE_MARK = b" gpufacade</title>"
_SELECTION_MARK = b'"regions","class",'


Preset = StrEnum("Preset", PRESETS)  # type: ignore[misc]
Projection = StrEnum("Projection", PROJECTIONS)  # type: ignore[misc]
Export = StrEnum("Export", EXPORTS)  # type: ignore[misc]


class Regions(StrEnum):
    stable = "stable"
    annotated = "annotated"


def _show_version(asked: bool) -> None:
    if asked:
        show(f"gpufacade {gf.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _start(context: typer.Context) -> "Progress":
    """Fail at once if the back end cannot run, and give the function that shows progress."""
    gf.backend.device.describe()
    if gf.backend.hint:
        log.warning("%s", gf.backend.hint)
    progress: Progress = context.obj.progress
    return progress


def _load(model: str) -> "gf.FacadeModel":
    return gf.FacadeModel.load(_named(model))


def _named(model: str) -> str:
    from gpufacade.models.model import BUNDLED

    if model in BUNDLED and Path(model).is_file():
        log.warning("using the bundled %s: for the file here, pass --model ./%s", model, model)
    return model


@app.command()
def demo(context: typer.Context, out: opt.OutFolder = Path("gpufacade-demo")) -> None:
    """Train and score a model on synthetic facades. Needs no files."""
    from gpufacade.jobs.demo import run_demo

    scores, overlays, page = run_demo(out, _start(context))
    results.show_evaluation(scores)
    show("\nThese facades are synthetic: the scores say nothing about real photos.")
    show(f"Overlays: {overlays}\nOpen this page in a browser: {page}")


@app.command()
def info(
    model: Annotated[
        str | None,
        typer.Argument(metavar="[MODEL]", help=opt.MODEL_HELP),
    ] = None,
) -> None:
    """Say which back end runs, and why; or what a model holds."""
    if model is not None:
        results.show_model(_load(model))
        return
    facts = {"gpufacade": gf.__version__, "python": platform.python_version()}
    facts |= {"back end": gf.backend.name, "because": gf.backend.reason}
    facts |= gf.backend.device.describe() | {"cache": gf.backend.compiling.describe_cache()}
    results.show_table([[f"{key}:", value] for key, value in facts.items()], "<<")
    if gf.backend.hint:
        log.warning("%s", gf.backend.hint)


@app.command()
def train(
    context: typer.Context,
    data: Annotated[
        list[Path], typer.Argument(metavar="DATA", help="Folders or annotation files.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model's file.")],
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="Go on from this dino model, such as street-dino. Best with few photos.",
        ),
    ] = None,
    preset: Annotated[
        Preset | None,
        typer.Option(
            help="Without --from: default (boosted trees), dino (a network; labels best) or paper."
        ),
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FOLDER",
            help="The DINOv2 network for --preset dino, on the hub or here.",
        ),
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE", help=opt.CLASSES_HELP)
    ] = None,
    list_file: Annotated[
        list[Path] | None, typer.Option("--list", metavar="FILE", help=opt.LIST_HELP)
    ] = None,
    masks: Annotated[list[Path] | None, typer.Option(metavar="DIR", help=opt.MASKS_HELP)] = None,
    split: opt.Split = None,
    renames: opt.Map = None,
    role: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=CLASS",
            help="A class that is a window, door or wall, if its name does not say so. Repeatable.",
        ),
    ] = None,
    scheduler: opt.Scheduler = None,
) -> None:
    """Train a model on annotated photos.

    With several DATA, give --classes, --list and --masks once for all, or once for each.
    """
    from gpufacade.datasets.dataset import merge
    from gpufacade.jobs.outputs import check_file
    from gpufacade.models.class_list import class_list
    from gpufacade.models.training import starting_model
    from gpufacade.studies.trial import held_out_trial

    mapping = opt.mapping_of(renames)
    roles: dict[str, list[str]] = {}
    for part, name in opt.pairs(role, "--role"):
        roles.setdefault(part, []).append(name)
    sources = zip(
        data,
        opt.for_each(classes, len(data), "--classes"),
        opt.for_each(list_file, len(data), "--list"),
        opt.for_each(masks, len(data), "--masks"),
        strict=True,
    )
    check_file(out, _MODEL_MARK)
    progress = _start(context)
    old = None if start is None else starting_model(_load(start))
    united = merge(
        gf.open_dataset(path, own_classes, own_list, split, own_masks).for_training()
        for path, own_classes, own_list, own_masks in sources
    ).renamed(mapping)
    log.info("%s", united.survey(progress))
    # Before the long work, so that a wrong guess costs nothing.
    planned = class_list(united, roles, old)
    if old and (new := planned.names[len(old.class_names) :]):
        show(f"New classes: {', '.join(new)}. To give one an old name, use --map {new[0]}=CLASS.")
    results.show_roles(planned.names, planned.roles)
    options: dict[str, Any] = {"roles": roles, "scheduler": scheduler, "progress": progress}
    model = gf.train(united, preset and preset.value, start=old, backbone=backbone, **options)
    model.save(out)
    show(f"Model: {out} ({', '.join(model.class_names)})")
    if old:
        results.show_trial(held_out_trial(old, united, **options), len(united))


@app.command()
def evaluate(
    context: typer.Context,
    data: opt.Data,
    model: opt.Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with pictures.")
    ] = None,
    classes: opt.Classes = None,
    list_file: opt.ListFile = None,
    masks: opt.Masks = None,
    split: opt.Split = None,
    renames: opt.Map = None,
    scheduler: opt.Scheduler = None,
) -> None:
    """Score a model on annotated photos."""
    from gpufacade.jobs.outputs import check_file

    mapping = opt.mapping_of(renames)
    if report:
        check_file(report, _PAGE_MARK)
    progress = _start(context)
    loaded = _load(model)
    dataset = gf.open_dataset(data, classes, list_file, split, masks, mapping).for_testing()
    scores = gf.evaluate(loaded, dataset, scheduler=scheduler, progress=progress)
    try:
        if report:
            from gpufacade.report.evaluation import write_report

            write_report(scores, loaded, dataset, report, Path(model).name)
            log.info("Report: %s", report)
    finally:  # neither a full disk nor a closed pipe costs both results
        if as_json:
            show(json.dumps(scores.to_dict(), indent=2))
        else:
            results.show_evaluation(scores)


@app.command()
def predict(
    context: typer.Context,
    photos: Annotated[
        list[Path],
        typer.Argument(metavar="PHOTO_OR_FOLDER", help="Subfolders are searched too."),
    ],
    out: opt.OutFolder,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help=f"{opt.MODEL_HELP} Default: the one that began DIR, else street-dino.",
        ),
    ] = None,
    overlays: Annotated[bool, typer.Option(help="Draw the classes over each photo.")] = True,
    facades: Annotated[
        bool, typer.Option(help="Find each building's walls, and measure them in their planes.")
    ] = True,
    rectify: Annotated[
        bool, typer.Option("--rectify", help="Also save each facade as an upright picture.")
    ] = False,
    corners: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="Facades to take instead of searching. Header: photo,x1,y1,x2,y2,x3,y3,x4,y4.",
        ),
    ] = None,
    positions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="Where photos were taken, and which way. Header: id,lon,lat,compass_angle or so.",
        ),
    ] = None,
    list_file: Annotated[
        Path | None,
        typer.Option(
            "--list", metavar="FILE", help="Label and export only these photos: one on a line."
        ),
    ] = None,
    export: Annotated[
        Export | None,
        typer.Option(help="Also write DIR/export/, to correct in a labelling tool and train on."),
    ] = None,
    projection: Annotated[
        Projection | None,
        typer.Option(
            help="sphere: 360° panoramas. auto tells them by their tags or edges. "
            "Default: as DIR began, else auto."
        ),
    ] = None,
    overwrite: opt.Overwrite = False,
    scheduler: opt.Scheduler = None,
) -> None:
    """Label photos, and measure their facades: storeys, windows and doors.

    Writes index.html, summary.csv, facades.csv, objects.json, labels/ and overlays/, and
    photos.geojson if photos have positions. Run it again to resume, or to add photos.
    """
    if rectify and not facades and corners is None:
        raise typer.BadParameter("with --no-facades it needs --corners", param_hint="--rectify")
    from gpufacade.jobs.predict import predict_to_folder
    from gpufacade.jobs.rehearsals import end_of_predict

    progress = _start(context)
    with gf.backend.compiling.ahead(end_of_predict):
        tally = predict_to_folder(
            photos,
            out,
            model and _named(model),
            overlays=overlays,
            facades=facades,
            rectify=rectify,
            corners=corners,
            positions=positions,
            list_file=list_file,
            export=export and export.value,
            projection=projection and projection.value,
            overwrite=overwrite,
            scheduler=scheduler,
            progress=progress,
        )
    results.show_tally(tally, "labelled", out)


@app.command()
def extract(
    context: typer.Context,
    data: opt.Data,
    out: opt.OutFolder,
    classes: opt.Classes = None,
    list_file: opt.ListFile = None,
    masks: opt.Masks = None,
    split: opt.Split = None,
    renames: opt.Map = None,
    overwrite: opt.Overwrite = False,
    scheduler: opt.Scheduler = None,
) -> None:
    """Write the stable regions and their 164 features as Parquet.

    The photos need no annotations. Run it again to resume or to add photos.
    """
    from gpufacade.jobs.extract import extract_to_store
    from gpufacade.jobs.rehearsals import end_of_extract

    mapping = opt.mapping_of(renames)
    progress = _start(context)
    # Options about annotations must not be ignored in silence when none are found.
    annotated = bool(classes or masks or mapping)
    dataset = gf.open_dataset(
        data, classes, list_file, split, masks, mapping, need_annotations=annotated
    )
    with gf.backend.compiling.ahead(end_of_extract):
        tally = extract_to_store(
            dataset, out, overwrite=overwrite, scheduler=scheduler, progress=progress
        )
    results.show_tally(tally, "extracted", out)


@app.command()
def select(
    context: typer.Context,
    data: opt.Data,
    out: opt.OutFolder,
    regions: Annotated[Regions, typer.Option(help="The regions to study.")] = Regions.stable,
    folds: Annotated[
        str, typer.Option(metavar="K|leave-one-out", help="Folds of photos to cross-validate on.")
    ] = "5",
    rounds: Annotated[int, typer.Option(min=1, metavar="N", help="Rounds of boosting.")] = 30,
    classes: opt.Classes = None,
    list_file: opt.ListFile = None,
    masks: opt.Masks = None,
    split: opt.Split = None,
    renames: opt.Map = None,
    scheduler: opt.Scheduler = None,
) -> None:
    """Rank the features that tell each class from the rest."""
    mapping = opt.mapping_of(renames)
    if folds != "leave-one-out" and not (folds.isdecimal() and int(folds) >= 2):
        raise typer.BadParameter("give a number from 2, or leave-one-out", param_hint="--folds")
    from gpufacade.jobs.outputs import check_file
    from gpufacade.report.selection import FILES, write_selection

    for name in FILES:
        check_file(out / name, _PAGE_MARK if name.endswith(".html") else _SELECTION_MARK)
    progress = _start(context)
    dataset = gf.open_dataset(data, classes, list_file, split, masks, mapping).for_training()
    log.info("%s", dataset.survey(progress))
    selection = gf.select_features(
        dataset,
        regions.value,
        folds=int(folds) if folds.isdecimal() else "leave-one-out",
        rounds=rounds,
        scheduler=scheduler,
        progress=progress,
    )
    page = write_selection(selection, out)
    results.show_selection(selection)
    show(f"\nOpen this page in a browser: {page}")


@app.command()
def view(
    context: typer.Context,
    photo: Annotated[Path, typer.Argument(metavar="PHOTO")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page's file.")],
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Add this model's class scores.")
    ] = None,
) -> None:
    """Write a page for exploring a photo's layers and regions."""
    from gpufacade.jobs.outputs import check_file
    from gpufacade.report.viewer import write_view

    check_file(out, _PAGE_MARK)
    _start(context)
    loaded = _load(model) if model else None
    write_view(photo, photo.name, out, loaded)
    show(f"Open this page in a browser: {out}")
