"""Everything that takes a photo takes it in every form, and upright."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade
from tests import small

UPRIGHT = draw_facade(0, small.SHAPE)[0]
LABELS = np.arange(48 * 64).reshape(small.SHAPE) // 1000


def at_its_end(path):
    buffer = io.BytesIO()
    buffer.write(path.read_bytes())
    return buffer


FORMS = {
    "path": lambda path: path,
    "text": str,
    "bytes": lambda path: path.read_bytes(),
    "file": lambda path: io.BytesIO(path.read_bytes()),
    "file at its end": at_its_end,
    "PIL": lambda path: Image.open(io.BytesIO(path.read_bytes())),
    "PIL turned already": lambda path: ImageOps.exif_transpose(FORMS["PIL"](path)),
}
USES = {
    "read_image": gf.read_image,
    "scale_space": lambda photo: gf.scale_space(photo),
    "extract": lambda photo: gf.extract(photo).features,
    "extract_many": lambda photo: next(gf.extract_many([photo])).features,
    "region_features": lambda photo: gf.region_features(photo, LABELS),
    "rectify": lambda photo: gf.rectify(photo, [(2, 2), (4, 60), (44, 58), (40, 3)]),
    "predict": lambda photo: small.model().predict(photo),
    "predict_many": lambda photo: next(small.model().predict_many([photo])),
    "predict_batch": lambda photo: small.model().predict_batch([photo]),
    "predict_proba": lambda photo: small.model().predict_proba(photo),
    "measure": lambda photo: small.model().measure(photo).overlay(),
    "measure_many": lambda photo: next(small.model().measure_many([photo])).overlay(),
    "was_trained_on": lambda photo: small.model().was_trained_on(photo),
    "make_dataset": lambda photo: (
        gf.make_dataset([photo], [LABELS], list("abcd")).samples[0].read_image()
    ),
}


@pytest.fixture
def sideways(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(UPRIGHT)).save(tmp_path / "a.png", exif=exif)
    return tmp_path / "a.png"


@pytest.mark.parametrize("use", USES)
def test_every_form_gives_what_the_upright_array_gives(sideways, use):
    expected = USES[use](UPRIGHT)
    for name, form in FORMS.items():
        np.testing.assert_equal(USES[use](form(sideways)), expected, err_msg=name)


def test_the_callers_pil_image_is_left_as_it_was(sideways):
    with Image.open(sideways) as image:
        gf.read_image(image)
        assert (image.size, image.getexif()[274]) == (small.SHAPE, 6)


@pytest.mark.parametrize("photo", ["a.jpg", b"photo", io.BytesIO(b"photo")])
def test_one_photo_is_not_taken_for_many(photo):
    with pytest.raises(gf.InputError, match=r"put a single one in \[ \]"):
        list(small.model().measure_many(photo))
