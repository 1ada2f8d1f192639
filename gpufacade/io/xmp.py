"""The simple values in a picture's XMP."""

import math
import re
from typing import TypeAlias

from PIL import Image

Xmp: TypeAlias = dict[str, str]
"""By a property's name without its namespace. Names and values are in lower case."""

# XMP writes a value as an attribute or as an element. Many packets are not well-formed XML.
_VALUE = re.compile(r""":(\w+)\s*(?:=\s*["']|>)\s*([^"'<\s][^"'<]*)""")
_SUBJECT = re.compile(r":locationshown>.*?(:locationshown>|$)", re.DOTALL)  # not the camera's place


def xmp_of(picture: Image.Image) -> Xmp:
    packet = picture.info.get("xmp")
    text = packet.decode("latin-1").lower() if isinstance(packet, bytes) else ""
    found = _VALUE.findall(_SUBJECT.sub("", text))
    return {name: value.strip() for name, value in reversed(found)}


def number_in(xmp: Xmp, name: str, default: float = math.nan) -> float:
    """A decimal number or a fraction; else the default."""
    numerator, _, denominator = xmp.get(name.lower(), "").partition("/")
    try:
        number = float(numerator) / float(denominator or 1)
    except (ValueError, ZeroDivisionError):
        return default
    return number if math.isfinite(number) else default
