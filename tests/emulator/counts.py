"""Count what the jobs ask of a GPU: `python -m tests.emulator.counts [FOLDER]`."""

import json
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import gpufacade as gf
from bench.inputs import SHAPE, load_photos
from gpufacade import backend
from tests.backends import using
from tests.emulator import machine

BATCH = 31  # photos of SHAPE that a GPU takes at once


@contextmanager
def standing_for(pixels, photo, checked=False):
    """Count, with every budget shrunk so that the photo is treated as one of that many pixels."""
    with using("emulated", checked=checked), ExitStack() as stack:
        for module, name in [
            (backend.device, "_PIXELS_AT_ONCE"),
            (backend.device, "_RUNS_HELD"),
        ]:
            shrunk = getattr(module, name) * (photo.size // 3) // pixels
            stack.enter_context(mock.patch.object(module, name, shrunk))
        yield stack.enter_context(machine.counting())


def prediction(photos):
    """What `street` asks for a batch, once its tables are on the device."""
    model = gf.FacadeModel.load("street")
    with using("emulated", checked=False):
        model.predict(photos[0])
        with machine.counting() as counts:
            list(model.predict_many(photos))
    return {
        "launches a photo": counts.launches.total() / len(photos),
        "waits a photo": counts.waits / len(photos),
        "peak MB a photo": counts.peak_memory / len(photos) / 1e6,
    }


def main(folder=None):
    photos = load_photos(folder and Path(folder), BATCH)
    crops = [photo[224:288, 300:385] for photo in photos]
    with standing_for(SHAPE[0] * SHAPE[1], crops[0]):
        list(gf.extract_many(crops))  # tables that stay on the device arrive with a wait
        with machine.counting() as batch:
            list(gf.extract_many(crops))
    with using("emulated"), machine.counting() as single:
        gf.extract(photos[0])
    with standing_for(24_000_000, photos[0]) as large:
        gf.extract(photos[0])
    figures = {
        "launches a photo in a batch": batch.launches.total() / len(crops),
        "waits a photo in a batch": batch.waits / len(crops),
        "peak MB of a batch": batch.peak_memory * photos[0].size / crops[0].size / 1e6,
        "peak MB at 24 megapixels": large.peak_memory * 24 / (photos[0].size / 3),
        "predict in a batch of 8": prediction(photos[:8]),
        "one photo": {
            "launches": single.launches.total(),
            "waits": single.waits,
            "MB up": sum(single.uploads) / 1e6,
            "MB down": sum(single.downloads) / 1e6,
            **{
                measure: {"all kernels": found.total(), **+found}
                for measure, found in [
                    ("bytes loaded", single.loaded),
                    ("bytes stored", single.stored),
                    ("atomics", single.atomics),
                ]
            },
        },
    }
    json.dump(figures, sys.stdout, indent=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
