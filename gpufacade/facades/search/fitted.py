"""The weights that scripts/fit_search.py has fitted."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("fitted.json")
FITTED: dict[str, Any] = json.loads(FILE.read_text("utf-8"))


def weighted(signs: Mapping[str, Any], weights: Mapping[str, float]) -> Any:
    return weights["constant"] + sum(weights[name] * value for name, value in signs.items())
