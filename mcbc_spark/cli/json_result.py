"""With --json, stdout holds one JSON object and nothing else."""

import json
import math
from typing import Any


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(_plain(result), allow_nan=False, default=str), flush=True)


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN, so that is null."""
    if hasattr(value, "to_dict"):
        return _plain(value.to_dict())
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
