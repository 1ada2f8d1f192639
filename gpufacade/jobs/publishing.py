"""Put a folder's tables in place at the end of a run, and say what they leave blank."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path

from gpufacade.execution.runner import Failure
from gpufacade.io.layout import RESULTS_MARKER
from gpufacade.io.listing import some
from gpufacade.jobs import tables
from gpufacade.jobs.layout import (
    FACADES,
    MAP,
    OBJECTS,
    OPTIONAL_TABLES,
    PAGE,
    SUMMARY,
    TABLES,
    THUMBNAILS,
)
from gpufacade.jobs.ledger import Ledger
from gpufacade.jobs.resume import digest_of
from gpufacade.jobs.rows import Row, rows_of
from gpufacade.models.model import FacadeModel
from gpufacade.report.gallery import Run

log = logging.getLogger(__name__)


def own_tables(ledger: Ledger) -> list[Path]:
    """Those that a run has written. The user may since have edited or deleted them."""
    return [ledger.out / name for name in TABLES if not _is_users(ledger, name)]


def retire_tables(ledger: Ledger) -> None:
    """Remove the tables, keeping a copy of any that the user has edited."""
    for path in own_tables(ledger):
        if path.exists() and digest_of([path]) != ledger.note(path.name):
            log.warning("%s was edited: moved it to %s", path, ledger.set_aside([path]))
        path.unlink(missing_ok=True)
        ledger.set_note(path.name, None)


def publish(ledger: Ledger, model: FacadeModel, skipped: Sequence[Failure]) -> list[Row]:
    """The old tables stay until all the new ones are whole."""
    rows, names = rows_of(ledger, model.roles), model.class_names
    writers: dict[str, Callable[[Path], None]] = {
        SUMMARY: partial(tables.write_summary, rows=rows, class_names=names),
        OBJECTS: partial(tables.write_objects, rows=rows, ledger=ledger),
    }
    if any(row.facades is not None for row in rows):
        writers[FACADES] = partial(tables.write_facades, rows=rows)
    if any(row.shot.latitude is not None for row in rows):
        writers[MAP] = partial(tables.write_map, rows=rows, class_names=names)
    beside = [name for name in writers if not _is_users(ledger, name)]
    run = Run("", model.fingerprint, date.fromisoformat(ledger.note("labelled")), beside, skipped)
    writers[PAGE] = partial(tables.write_index, rows=rows, ledger=ledger, run=run)

    ready = []
    for name, write in writers.items():
        if _is_users(ledger, name):
            log.warning(
                "%s was not written by gpufacade predict, and is left as it is: for this run's, "
                "move it and run again",
                ledger.out / name,
            )
        else:
            ready.append(ledger.out / RESULTS_MARKER / name)
            write(ready[-1])
    retire_tables(ledger)
    for path in ready:
        ledger.set_note(path.name, digest_of([path]))
        path.replace(ledger.out / path.name)
    return rows


def report_blanks(rows: Sequence[Row], wants_facades: bool) -> None:
    if warned := Counter(row.warning for row in rows if row.warning):
        log.warning(
            "%s of the folder's %s photos have no counts and no ratio (%s): see `warning` in %s",
            f"{warned.total():,}",
            f"{len(rows):,}",
            ", ".join(f"{count:,} {cause}" for cause, count in warned.most_common()),
            SUMMARY,
        )
    earlier = [row.name for row in rows if row.facades is None and THUMBNAILS not in row.pictures]
    if earlier and wants_facades:
        log.warning(
            "photos that an earlier release labelled have no facades and no storeys (%s): "
            "--rectify adds them, and --overwrite starts afresh",
            some(earlier),
        )
    if magnetic := [row.name for row in rows if row.shot.is_magnetic]:
        log.info("Headings that count from magnetic north: %s", some(magnetic))


def _is_users(ledger: Ledger, name: str) -> bool:
    is_taken = os.path.lexists(ledger.out / name)
    return name in OPTIONAL_TABLES and is_taken and ledger.note(name) is None
