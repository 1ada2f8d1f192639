"""Bring the folders of earlier releases to today's format. No other file knows of theirs."""

import json
import os
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from gpufacade.datasets.classes import BUILT_IN
from gpufacade.errors import OutputError, PhotoError
from gpufacade.facades.facade import CORNER_COLUMNS, LAST_COLUMNS, main_columns, table_share
from gpufacade.facades.objects import DOOR, WINDOW
from gpufacade.facades.roles import find_roles
from gpufacade.io import layout
from gpufacade.io.decoding import open_picture
from gpufacade.io.encoding import bare_photo
from gpufacade.io.exif import Shot, shot_of
from gpufacade.jobs.predict.choice import Choice
from gpufacade.jobs.predict.files import Entry, State, is_link
from gpufacade.jobs.predict.folder import Done, Exported, Folder, Settings, picture_path
from gpufacade.jobs.predict.ledger import LEDGER, VERSION, Ledger
from gpufacade.jobs.predict.photo import Record, Work
from gpufacade.jobs.resume import Origin, digest_of

# The ledgers of 0.1.0 and 0.2.0 hold no classes. These are their bundled models: the start of the
# fingerprint, the name, and the classes that are windows.
_BUNDLED = {
    "cd7afa1c1f2cfa4e": ("street", [7]),
    "3200a65c905e6347": ("street", [7]),
    "0beb2a86d7da7779": ("street-dino", [7]),
    "3a0cb5e47ca6334c": ("rectified", [2]),
    "43726a1b77725f9e": ("rectified", [2, 11]),
}
_KINDS = {layout.OVERLAYS: "overlay", layout.THUMBNAILS: "thumbnail"}  # that had other names
_OLD_TABLES = ("notes", "claims", "photos", "whole", "exported", "outlined")


def upgrade(out: Path, ledger: Ledger, given: Choice | None, overwrite: bool) -> Folder:
    """Open a ledger of any format. A model of the user's own must be `given` this once."""
    [(version,)] = ledger.query("PRAGMA user_version")
    if version > VERSION:
        raise OutputError(f"a newer gpufacade wrote {out}: upgrade, or choose another folder")
    if version == VERSION:
        return Folder(out, ledger)
    ledger.query(f"PRAGMA user_version = {VERSION}")
    folder = Folder(out, ledger) if version else _from_first_format(out, ledger, given, overwrite)
    for done in list(folder.photos.values()):
        folder.enter(done._replace(record=_with_new_columns(done.record)))
    return folder


def _with_new_columns(record: Record) -> Record:
    """Those that came after 0.3.0. A facade's are blank, since the search is not run again."""
    facades = record["facades"] and [dict.fromkeys(LAST_COLUMNS) | it for it in record["facades"]]
    record = Shot()._asdict() | record | {"facades": facades}
    return record | main_columns(record)


def _from_first_format(out: Path, ledger: Ledger, given: Choice | None, overwrite: bool) -> Folder:
    """That of 0.1.0 and 0.2.0, to that of 0.3.0. A new folder's ledger is an empty one of these."""
    present = [name for (name,) in ledger.query("SELECT name FROM sqlite_master")]
    old: dict[str, list[Any]] = {table: [] for table in _OLD_TABLES}
    for table in old.keys() & present:
        if table == "photos":  # too large to be held in memory
            ledger.query("ALTER TABLE photos RENAME TO old_photos")
            old[table] = ledger.query("SELECT name FROM old_photos")
        else:
            old[table] = ledger.query(f"SELECT * FROM {table}")
            ledger.query(f"DROP TABLE {table}")
    folder, notes = Folder(out, ledger), {key: json.loads(text) for key, text in old["notes"]}

    for table in layout.TABLES:
        if notes.get(table):
            folder.files.entries[table] = Entry(notes[table])
    if old["photos"]:
        settings = _settings(out, notes["settings"], given, overwrite)
        folder.notes["settings"] = settings._asdict()
        folder.notes["labelled"] = date.fromtimestamp((out / LEDGER).stat().st_mtime).isoformat()
        stamps = dict(old["whole"])
        for (name,) in old["photos"]:
            _enter_photo(folder, settings, name, json.loads(stamps.get(name, "{}")))
        shotless = "SELECT name FROM old_photos WHERE json_extract(result, '$.shot') IS NULL"
        folder.notes["without shots"] = [name for (name,) in ledger.query(shotless)]
    ledger.query("DROP TABLE IF EXISTS old_photos")
    folder.notes["claimed"] = [name for (name,) in old["claims"]]
    if old["exported"]:
        folder.notes["export"] = notes["export"]
        _enter_export(folder, old["exported"], old["outlined"])
    return folder


def finish(folder: Folder) -> None:
    """The steps that read photos or change files, once the run is sure to go on."""
    for name in folder.notes.pop("without shots", []):
        done = folder.photos.get(name)
        if done and done.origin.is_unchanged():
            with suppress(PhotoError), open_picture(Path(done.origin.path)) as picture:
                folder.enter(done._replace(record=done.record | shot_of(picture)._asdict()))
    for name in folder.notes.get("maybe linked", []):
        _unlink(folder, name)
    folder.notes.pop("maybe linked", None)


def _settings(out: Path, old: dict[str, Any], given: Choice | None, overwrite: bool) -> Settings:
    fingerprint, projection = old["model"], old.get("projection", "auto")
    if fingerprint[:16] in _BUNDLED:
        name, windows = _BUNDLED[fingerprint[:16]]
        classes = BUILT_IN["cmp" if name == "rectified" else "etrims"]
        names = [it for it in classes.names if it != "void"]
        roles = find_roles(names, None)._asdict() | {"window": windows}
        colours = [list(classes.colours()[it]) for it in names]
        return Settings(name, fingerprint, projection, names, colours, roles)
    if given and given.fingerprint == fingerprint:
        return given.settings(projection)
    if overwrite:
        return Settings("", fingerprint, projection, [], [], {"window": [], "door": []})
    raise OutputError(
        f"{out} was labelled by a model file with the fingerprint {fingerprint[:12]}: give that "
        "file with --model, choose another folder, or pass --overwrite to discard the results"
    )


def _enter_photo(folder: Folder, settings: Settings, name: str, stamps: dict[str, str]) -> None:
    [row] = folder.ledger.query("SELECT source, sizes, result FROM old_photos WHERE name = ?", name)
    origin, sizes, old = Origin.parse(row[0], folder.out), json.loads(row[1]), json.loads(row[2])
    pictures = {}
    for old_kind, size in sizes.items():
        kind = _KINDS.get(old_kind, old_kind)
        path = pictures[kind] = picture_path(kind, name)
        # An edit may keep a file's size, so none is known to be ours. Another size proves an edit.
        file = folder.out / path
        digest = "of another size" if file.is_file() and file.stat().st_size != size else None
        folder.files.entries[path] = Entry(digest, stamps.get(old_kind, ""), State.EDITED)

    corners, facades = json.loads(origin.recipe or "[]"), old.get("facades")
    has_uprights = facades is not None and (not facades or "facade1" in pictures)
    work = Work(
        "overlay" in pictures,
        # Photos of 0.1.0 count as searched, so that an upgrade alone labels nothing again.
        facades is not None or "thumbnail" not in pictures,
        bool(corners) or has_uprights,
        [corners] if old["rectified"] else corners,
    )
    folder.objects[name] = old["objects"]
    folder.enter(Done(origin._replace(recipe=""), work, _record(old, settings), pictures))


def _record(old: dict[str, Any], settings: Settings) -> Record:
    roles, height, width = settings.roles, old["height"], old["width"]
    kinds = [annotation["category_id"] for annotation in old["objects"]]

    def figures(of: dict[str, Any], windows: int | None, doors: int | None) -> Record:
        return {
            "windows": windows if roles["window"] else None,
            "doors": doors if roles["door"] else None,
            "window_to_wall_ratio": table_share(of["ratio"]),
            "warning": " ".join(of.get("warnings", ())) or None,
        }

    facades = [
        {"facade": number, "main": it["main"], "storeys": it["storeys"]}
        | figures(it, it["windows"], it["doors"])
        | dict(zip(CORNER_COLUMNS, it["corners"], strict=True))
        | ({"outline": [0, 0, width, 0, width, height, 0, height]} if old["rectified"] else {})
        for number, it in enumerate(old.get("facades") or (), 1)
    ]
    counts = (None, None) if old.get("warnings") else (kinds.count(WINDOW), kinds.count(DOOR))
    shares = (table_share(pixels / max(sum(old["pixels"]), 1)) for pixels in old["pixels"])
    return {
        **{key: old[key] for key in ("width", "height", "rectified")},
        **figures(old, *counts),
        **{f"share_{name}": it for name, it in zip(settings.class_names, shares, strict=False)},
        "facades": None if old.get("facades") is None else facades,
        "view_share": old.get("view_share", 1),
        **Shot(**old.get("shot") or {})._asdict(),
    }


def _enter_export(folder: Folder, files: list[Any], outlined: list[Any]) -> None:
    images = "JPEGImages" if folder.notes["export"]["format"] == "masks" else "images"
    annotations: dict[str, str] = {}
    for name, text in files:
        path, (digests, photos) = f"{layout.EXPORT_FOLDER}/{name}", json.loads(text)
        # A crash may have left the version before the last.
        digest = digest_of([folder.out / path]) if len(digests) > 1 else ""
        folder.files.entries[path] = Entry(digest if digest in digests else digests[0])
        annotations |= dict.fromkeys(photos, path)
    for name, made_from, file, photo in outlined:
        source, *_, labels = made_from.split()  # with any corners between these two digests
        source += " rectified" * (made_from.count("[") == 5)  # a bare list of four points
        picture = f"{layout.EXPORT_FOLDER}/{images}/{file}"
        folder.exported[name] = Exported(source, picture, labels, annotations.get(name, ""))
        folder.outlines[name] = json.loads(photo)
    folder.notes["maybe linked"] = [name for name, *_ in outlined]


def _unlink(folder: Folder, name: str) -> None:
    """Make an exported photo a copy with nothing but pixels, unless the user has replaced it."""
    entry, files = Exported(*folder.exported[name]), folder.files
    path = folder.out / entry.picture
    is_linked = os.path.lexists(path) and is_link(path)
    if not is_linked and files.state(entry.picture) is not State.OURS:
        return
    has_original = folder.has_original(name, entry.source)
    try:  # a symbolic link breaks when its photo is moved
        is_broken = not path.exists() and has_original
        _, content = bare_photo(folder.labelled_file(name) if is_broken else path)
    except PhotoError:
        files.set_aside([entry.picture], "an exported photo that cannot be read")
        return
    if not is_linked and not has_original:
        files.set_aside([entry.picture], "the last copy of a photo, with its tags")
    files.write({entry.picture: content})
