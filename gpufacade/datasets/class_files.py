"""Read a file of classes: names with indices or colours, CVAT's labelmap.txt or YOLO's YAML."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from gpufacade.datasets.classes import BUILT_IN, FAMILIAR_COLOURS, ClassSet, Colour, class_key
from gpufacade.errors import DatasetError
from gpufacade.io.listing import beginning
from gpufacade.io.text import parsing, read_lines, read_yaml, table_of

log = logging.getLogger(__name__)

Value = TypeVar("Value")

_MOST_BYTES = 1 << 16  # of a file of classes that are compared

# Headings, the most telling first, in lower case and without spaces or punctuation.
_NAME = (
    *("name", "classname", "labelname", "categoryname", "class", "label", "category"),
    *("classes", "names", "classnames", "labelnames", "labels", "categories"),
)
_INDEX = ("pixelvalue", "value", "index", "classindex", "idx", "id", "classid", "labelid")
_INDEX_TOO = ("grey", "gray", "greyvalue", "grayvalue", "number", "code", "class", "label")
_COLOUR = ("colour", "color", "rgb", "hex", "colourrgb", "colorrgb", "hexcolour", "hexcolor")
_CHANNELS = (("r", "red"), ("g", "green"), ("b", "blue"))

_NO_HEADING = {*FAMILIAR_COLOURS, *(name for known in BUILT_IN.values() for name in known.names)}

_WHOLE = re.compile(r"(\d+)(?:[.,]0+)?")
_HEX = re.compile(r"#?([0-9a-f]{6})", re.IGNORECASE)
_TRIPLE = re.compile(r"(?:rgb)?[(\[]?\s*(\d+)[\s,;]+(\d+)[\s,;]+(\d+)\s*[)\]]?", re.IGNORECASE)
_LABELMAP = re.compile(r"([^:]+):(\s*\d+\s*,\s*\d+\s*,\s*\d+\s*|(?=:))(?::.*)?")


class _Row(NamedTuple):
    line: int
    name: str
    number: int | None
    colour: Colour | None
    is_counted: bool = False  # only its place in the file gives its number


def read_class_file(path: Path) -> ClassSet:
    """Names alone, one a line, are numbered from 0."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return _yolo_classes(path)
    typed = dict(read_lines(path))
    with parsing(path, "a file of classes"):
        table = table_of(list(typed.items()))
        lines = [(number, _labelmap_line(typed[number], row)) for number, row in table]
        is_labelmap = any(_LABELMAP.fullmatch(line) for _, line in lines if line[0] != "#")
        rows = list(_labelmap(lines) if is_labelmap else _table(table))
        if not rows:
            raise ValueError("it names no class")
        for row in rows:
            if re.search(r"[\0-\x1f]|^#\w{6}$|[:,]\d+,\d", row.name):
                raise ValueError(f"line {row.line} has {row.name!r} where a name belongs")
        return ClassSet(
            str(path),
            tuple(dict.fromkeys(row.name for row in rows)),
            _meanings([(row.number, row) for row in rows if row.number is not None], "index"),
            _meanings([(row.colour, row) for row in rows if row.colour is not None], "colour"),
            may_have_heading=rows[0].is_counted
            and 1 < len(rows) == len(table)
            and class_key(rows[0].name) not in _NO_HEADING,
        )


def readable_class_files(paths: Iterable[Path]) -> Iterator[ClassSet]:
    for path in paths:
        with suppress(DatasetError):
            yield read_class_file(path)


class Part(NamedTuple):
    """Annotations that number their classes alike. LabelMe numbers them anew for each photo."""

    annotations: list[Path]
    files: list[Path]  # of classes, that lie with them
    given: ClassSet | None  # the classes that the user means for them
    is_chosen: bool  # whether the user picked those from among the data's own files


def in_parts(annotations: Iterable[Path], files: list[Path], given: ClassSet | None) -> list[Part]:
    """Group annotations by the files of classes in the folders around them, or else by all.

    To give one part's file is to give each other part's file of the same name.
    """
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.parent].append(file)

    @cache
    def around(folder: Path) -> tuple[Path, ...]:
        outwards = (folder, *folder.parents)
        return tuple(file for outer in outwards for file in by_folder.get(outer, ()))

    @cache
    def contents(folder: Path) -> tuple[tuple[str, bytes], ...]:
        return tuple((file.name, beginning(file, _MOST_BYTES)) for file in around(folder))

    groups = defaultdict(list)
    for annotation in annotations:
        groups[contents(annotation.parent)].append(annotation)
    picked = next((f for f in files if given and f.resolve() == Path(given.title).resolve()), None)
    parts = []
    for group in groups.values():
        own = list(around(group[0].parent))  # the others have the same content
        namesake = next((file for file in own if picked and file.name == picked.name), None)
        if namesake and picked not in own and len(groups) > 1:
            parts.append(Part(group, own, read_class_file(namesake), False))
        else:
            parts.append(Part(group, own or files, given, bool(picked) and len(groups) == 1))
    return parts


def check_agreement(
    given: ClassSet, other: ClassSet, meanings: Mapping[Value, tuple[str, str]], is_chosen: bool
) -> None:
    """Compare what values mean by the given classes and by a file that lies with the data.

    The given ones may rename or drop classes, or be chosen from the data's own files. Otherwise,
    to give a class another value is more likely a slip than a wish.
    """
    differing = {v: pair for v, pair in meanings.items() if len(set(map(class_key, pair))) > 1}
    names = set(map(class_key, given.names)) - {"void"}
    messages = []
    for value, (ours, theirs) in differing.items():
        messages.append(f"{value} is {ours} in {given.title}, but {theirs} in {other.title}")
        if class_key(theirs) in names and class_key(ours) != "void" and not is_chosen:
            raise DatasetError(
                f"the value {messages[-1]}: give the latter with --classes, or remove it if it "
                "is wrong"
            )
    if messages:
        log.warning("The value %s. Taking the former", messages[0])


def _yolo_classes(path: Path) -> ClassSet:
    with parsing(path, "YOLO's settings"):
        document = read_yaml(path)
        if "kpt_shape" in document:
            raise ValueError("they are for key points, which are not read")
        names = document["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        by_index = {int(index): name.strip() for index, name in pairs}
    return ClassSet(str(path), tuple(dict.fromkeys(by_index.values())), by_index, {})


def _meanings(values: list[tuple[Value, _Row]], kind: str) -> dict[Value, str]:
    meanings: dict[Value, str] = {}
    for value, row in values:
        if class_key(first := meanings.setdefault(value, row.name)) != class_key(row.name):
            raise ValueError(f"line {row.line} gives {row.name!r} the {kind} {value} of {first!r}")
    return meanings


def _labelmap_line(typed: str, cells: list[str]) -> str:
    """As it was typed, unless a spreadsheet has quoted it or cut it into cells."""
    is_intact = _LABELMAP.fullmatch(typed) and not typed.startswith('"')
    return typed if is_intact else ",".join(cells).rstrip(",")


def _labelmap(lines: list[tuple[int, str]]) -> Iterator[_Row]:
    for index, (number, line) in enumerate(entry for entry in lines if entry[1][0] != "#"):
        if not (match := _LABELMAP.fullmatch(line)):
            raise ValueError(f"line {number} is {line!r}, not NAME:R,G,B::")
        yield _Row(number, match[1].strip(), index, _colour(match[2].strip(), number))


def _table(table: list[tuple[int, list[str]]]) -> Iterator[_Row]:
    for position, (_, row) in enumerate(table):
        headings = [re.sub(r"[\W_]", "", cell).lower() for cell in row]
        # A title may lie above the headings, and may be a word such as "Classes".
        is_title = sum(map(bool, row)) == 1 and (position > 0 or len(table[-1][1]) > 1)
        if set(headings) & set(_NAME) and not is_title and not any(map(_WHOLE.fullmatch, row)):
            yield from _headed(headings, [entry for entry in table[position:] if entry[1] != row])
            return
    if all(len(row) == 1 for _, row in table):
        yield from _names_alone([(number, row[0]) for number, row in table])
    else:
        yield from (_unheaded(number, row, most_words=1) for number, row in table)


def _headed(headings: list[str], table: list[tuple[int, list[str]]]) -> Iterator[_Row]:
    def column(*choices: str) -> str | None:
        return next((choice for choice in choices if choice in headings), None)

    name = column(*_NAME)
    index = column(*_INDEX, *(other for other in _INDEX_TOO if other != name))
    colour, channels = column(*_COLOUR), [column(*channel) for channel in _CHANNELS]
    if len(headings) == 1:
        yield from _names_alone([(number, row[0]) for number, row in table])
        return
    if not (index or colour or all(channels)):
        raise ValueError("it needs a column headed index or colour, or three headed r, g and b")
    for number, row in table:
        if any(row[len(headings) :]):
            raise ValueError(f"line {number} has more cells than there are headings")
        cell: dict[str | None, str] = dict(zip(headings, row, strict=False))
        cell.pop("", None)
        rgb = " ".join(str(_whole(cell[c], number)) for c in channels if cell.get(c))
        found = _Row(
            number,
            cell.get(name, ""),
            _whole(cell[index], number) if cell.get(index) else None,
            _colour(rgb or cell.get(colour, ""), number),
        )
        if not found.name or (found.number is None and found.colour is None):
            raise ValueError(f"line {number} needs a name, and an index or a colour")
        yield found


def _names_alone(names: list[tuple[int, str]]) -> list[_Row]:
    """Rows of one cell: a name, or a name and its values with spaces between."""
    if [name for _, name in names[:2]] == ["__ignore__", "_background_"]:  # LabelMe counts from -1
        return [_Row(line, name, index % 256, None) for index, (line, name) in enumerate(names, -1)]
    has_values = all(re.search(r"(^|\s)(\d+:?|#\w{6})(\s|$)", name) for _, name in names)
    if has_values and not any(name.isdigit() for _, name in names):
        rows = [_unheaded(number, name.replace(":", " ").split()) for number, name in names]
        if len({row.name for row in rows}) == len(rows):  # unlike "type 1" and "type 2"
            return rows
    return [_Row(line, name, index, None, True) for index, (line, name) in enumerate(names)]


def _unheaded(line: int, row: list[str], most_words: int = 9) -> _Row:
    numbers = [_whole(cell, line) for cell in row if _WHOLE.fullmatch(cell)]
    colours = [cell for cell in row if cell.startswith("#") or _TRIPLE.fullmatch(cell)]
    words = [c for c in row if c and c not in colours and not _WHOLE.fullmatch(c)]
    if len(numbers) >= 3:
        colours.append(" ".join(map(str, numbers[-3:])))
        del numbers[-3:]
    if (
        not 0 < len(words) <= most_words
        or len(numbers) > 1
        or len(colours) > 1
        or not (numbers or colours)
    ):
        raise ValueError(
            f"line {line} is not a name with an index or a colour; "
            "start the file with headings such as name,index,r,g,b"
        )
    return _Row(
        line, " ".join(words), numbers[0] if numbers else None, _colour("".join(colours), line)
    )


def _whole(cell: str, line: int) -> int:
    if not (match := _WHOLE.fullmatch(cell)):
        raise ValueError(f"line {line} has {cell!r} where a whole number belongs")
    return int(match[1])


def _colour(cell: str, line: int) -> Colour | None:
    if not cell:
        return None
    if match := _HEX.fullmatch(cell):
        red, green, blue = bytes.fromhex(match[1])
    elif (match := _TRIPLE.fullmatch(cell)) and max(map(int, match.groups())) < 256:
        red, green, blue = map(int, match.groups())
    else:
        raise ValueError(f"line {line} has {cell!r} where a colour, #rrggbb or R G B, belongs")
    return red, green, blue
