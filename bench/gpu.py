"""Check each result on the GPU, then time it beside its peers. A part that fails stops no other."""

import argparse
import sys
import traceback
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bench import gpu_boosting, gpu_network, gpu_peers, gpu_photos, harness, inputs
from bench.harness import Result
from gpufacade import backend


class Sizes(NamedTuple):
    photos: int
    shape: tuple[int, int]
    copies: int  # of each photo in a folder
    camera_shape: tuple[int, int]
    largest_shape: tuple[int, int]
    panorama_shape: tuple[int, int]
    rows: int
    stump_rounds: int
    tree_rounds: int


FULL = Sizes(62, inputs.SHAPE, 20, (3000, 4000), (4000, 6000), (2048, 4096), 1_000_000, 500, 100)
REHEARSED = Sizes(2, (16, 22), 1, (18, 24), (20, 30), (24, 48), 300, 10, 2)


def _parts(folder: Path | None, backbone: Path | None, sizes: Sizes) -> dict[str, Iterator[Result]]:
    """Those with a target first, in case time runs out. None starts before it is iterated."""
    loaded = inputs.load_photos(folder, sizes.photos)
    photos = [inputs.resized(photo, sizes.shape) for photo in loaded]
    return {
        "first call": gpu_photos.first_call(photos[0]),
        "extraction": gpu_peers.extraction(photos),
        "the default model": gpu_network.prediction(backbone, photos),
        "the default model on a folder": gpu_network.predict_on_a_folder(
            backbone, photos, 3 * sizes.copies
        ),
        "panoramas": gpu_network.panoramas(backbone, photos, sizes.panorama_shape, sizes.copies),
        "prediction": gpu_photos.prediction(photos),
        "kernels": gpu_photos.kernels(photos),
        "mixed sizes": gpu_photos.mixed_sizes(photos),
        "predict on folders": gpu_photos.predict_on_folders(photos, sizes.copies),
        "predict on large photos": gpu_photos.predict_on_large_photos(
            photos[:12], sizes.camera_shape, sizes.copies
        ),
        "stumps": gpu_boosting.stumps(sizes.rows, sizes.stump_rounds),
        "trees": gpu_boosting.trees(sizes.rows, sizes.tree_rounds),
        "blurring": gpu_peers.blurring(photos),
        "labelling": gpu_peers.labelling(photos),
        "measuring": gpu_peers.measuring(photos),
        "large and awkward photos": gpu_photos.large_and_awkward(photos, sizes.largest_shape),
        "extract on a folder": gpu_photos.extract_on_a_folder(photos, sizes.copies),
    }


def _surviving(parts: dict[str, Iterator[Result]], failed: list[str]) -> Iterator[Result]:
    for name, part in parts.items():
        try:
            for result in part:
                failed += [f"{name}: {peer}" for peer in result.peers if gpu_peers.FAILED in peer]
                yield result
        except (Exception, SystemExit):
            traceback.print_exc()
            failed.append(name)
            yield Result(f"{name}: failed", None)


def _blank(result: Result) -> Result:
    return replace(result, ours=None, peers=dict.fromkeys(result.peers))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="photos; synthetic ones by default")
    parser.add_argument("--json", type=Path, help="write the JSON here, not after the table")
    parser.add_argument("--backbone", type=Path, help="a copy from bench.gpu_backbone")
    parser.add_argument("--rehearse", action="store_true", help="on the emulator; no figures")
    options = parser.parse_args()
    setting, sizes = nullcontext, FULL
    if options.rehearse:
        from tests.emulator.rehearsal import rehearsing

        setting, sizes = rehearsing, REHEARSED
    elif backend.name != "cuda":
        parser.exit(1, f"There is no GPU to measure: {backend.reason}\n")
    failed: list[str] = []
    parts = _parts(options.folder, options.backbone, sizes)
    with setting():
        results = _surviving(parts, failed)
        notes = {"photos": str(options.folder or "synthetic"), "failed": failed}
        harness.report(map(_blank, results) if options.rehearse else results, notes, options.json)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
