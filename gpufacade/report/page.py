"""Fill a template and write it as one HTML file that needs no other."""

import io
import math
import zlib
from base64 import b64encode
from functools import cache
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpufacade.io.files import PathLike, write_atomically


def write_page(template: str, out: PathLike, **values: Any) -> None:
    page = _environment().get_template(template).render(values)
    with write_atomically(out) as file:
        file.write(page.encode(errors="replace"))  # file names need not be valid Unicode


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def jpeg_url(image: NDArray[np.uint8]) -> str:
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "JPEG", quality=88, subsampling="4:4:4")
    return data_url("image/jpeg", encoded.getvalue())


def deflated(content: bytes) -> str:
    """Text from which `inflated`, in common.js, gives the bytes back."""
    return b64encode(zlib.compress(content, level=3)).decode()


def _percent(share: float, decimals: int = 1) -> str:
    return "n/a" if math.isnan(share) else f"{100 * share:.{decimals}f}\N{NO-BREAK SPACE}%"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpufacade.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        percent=_percent,
        thousands="{:,}".format,
        colour=lambda rgb: "#{:02x}{:02x}{:02x}".format(*rgb),
    )
    return environment
