"""Everything about format 1, which releases up to 0.2.0 wrote: its JSON becomes that of format 2.

The folders beside the metadata are the same in both. The package imports this, so it imports nothing heavy.
"""

import sys
from itertools import pairwise
from types import ModuleType
from typing import Any

Json = dict[str, Any]

_MODULES = (
    *("estimators.mcbc", "estimators.resampled", "features.stages", "clustering.stage"),
    *("learners.knn_classifier", "sampling.samplers", "sampling.mcbc"),
)
_UNUSED_BY_THE_PAPER_PRESET = ("gapShape", "perFeatureRate", "syntheticWeight", "mix", "thinning", "thinRows")
_NO_ENCODINGS: Json = {
    "added": [],
    "hidden": [],
    "rescaling": {"features": [], "offsets": [], "scales": []},
    "parts": None,
}
_SEARCHED = ("gapShape", "perFeatureRate", "syntheticWeight", "numNeighbors")


def register_modules(package: ModuleType) -> None:
    """Spark's `Pipeline` imports a saved stage's class by the name in its file, before any code of ours runs."""
    for path in _MODULES:
        parent = package
        for part in path.split("."):
            module = sys.modules.setdefault(name := f"{parent.__name__}.{part}", ModuleType(name))
            setattr(parent, part, module)
            parent = module
        parent.__getattr__ = package.__getattr__  # type: ignore[method-assign]


def migrate(metadata: Json) -> Json:
    state, plain_decimals = dict(metadata["state"]), not metadata["sparkVersion"].startswith("3.")
    if "schema" in state:
        state["schema"] = {
            "columns": [_column(f, state["schema"]["time_zone"], plain_decimals) for f in state["schema"]["features"]]
        }
    if "encoder" in state:
        state["standardizer"] = _standardizer(state.pop("encoder"))
        state |= {"encodings": _NO_ENCODINGS, "parts_by": None}
    if "selected" in state:
        state["slots"] = []
    if "clusters" in state:
        clusters = dict(state["clusters"])
        state["clusters"] = {"distances": _distances(clusters.pop("space"))} | clusters
    if "learner" in state:
        state["predictor"] = _knn(state.pop("learner"))
    if "learners" in state:
        points = state.pop("points")
        state["ensemble"] = {"members": list(map(_member, state.pop("learners"))), "threshold": state.pop("threshold")}
        state["ensemble"] |= {"encodings": _NO_ENCODINGS, "costs": None}
        state |= {
            "history": None,
            "operating_points": points,
            "score_counts": points and _score_counts(points),
            "profile": None,
        }
        state["summary"] = state["summary"] | {
            "settings": _settings(state["summary"]["settings"], metadata["paramMap"]),
            "cautions": [],
            "periods": [],
            "model_id": metadata["checksum"][:12],
        }
    module, _, name = metadata["class"].rpartition(".")
    return metadata | {
        "state": state,
        "class": f"mcbc_spark.{name}" if module.startswith("mcbc_spark.") else metadata["class"],
    }


def _column(feature: Json, time_zone: str, plain_decimals: bool) -> Json:
    own = {
        "array": {"kind": "vector", "slots": []},
        "vector": {"slots": []},
        "timestamp": {"time_zone": time_zone},
        "category": {"plain_decimals": plain_decimals},
    }
    return feature | own.get(feature["kind"], {})  # type: ignore[operator]


def _numbers_and_levels(saved: Json) -> Json:
    levels = [{"feature": one["slot"], "codes": one["codes"]} for one in saved["levels"]]
    return {"numbers": saved["number_slots"], "levels": levels}


def _standardizer(encoder: Json) -> Json:
    return _numbers_and_levels(encoder) | {name: encoder[name] for name in ("centre", "scale", "clip", "components")}


def _distances(space: Json) -> Json:
    return {"standardizer": _standardizer(space["encoder"]), "selected": space["selected"]}


def _tree_features(view: Json) -> Json:
    if derived := view["slants"]:
        derived = {name: derived[name] for name in ("pairs", "factors", "axes")}
        derived["standardizer"] = _standardizer(view["slants"]["numbers"])
    return _numbers_and_levels(view) | {"ranks": view["ranks"], "derived": derived}


def _knn(saved: Json) -> Json:
    index = {name: saved[name] for name in ("k", "centres", "rows")} | {
        "probes": saved["search"]["probes"],
        "checksum": None,
    }
    return {"distances": _distances(saved["space"]), "index": index} | saved["ballot"]


def _member(saved: Json) -> Json:
    state, sigmoid = saved["state"], saved["sigmoid"]
    if saved["kind"] == "knn":
        state = _knn(state)
    elif "space" in state:
        state = {"features": {"kind": "distances"} | _distances(state["space"]), "checksum": state["checksum"]}
    elif "columns" in state:
        state = {"features": {"kind": "trees"} | _tree_features(state["columns"]), "checksum": state["checksum"]}
    calibration = {"slope": sigmoid["slope"], "intercept": sigmoid["intercept"], "epsilon": sigmoid["cushion"]}
    return {
        "method": saved["method"],
        "weight": saved["weight"],
        "calibration": calibration,
        "predictor": {"kind": saved["kind"]} | state,
    }


def _score_counts(points: Json) -> Json:
    """Releases saved no scores, only the thresholds between them. So a threshold gets its nearest point's counts."""
    return {
        "scores": [(above + below) / 2 for above, below in pairwise(points["thresholds"])],
        "positives": [after - before for before, after in pairwise(points["tp"])],
        "negatives": [after - before for before, after in pairwise(points["fp"])],
    }


def _settings(settings: Json, set_by_user: Json) -> Json:
    """It listed values that the fit had not used, and that would now take effect."""
    unused = _UNUSED_BY_THE_PAPER_PRESET if settings.get("preset") == "paper" else ()
    free = [name for name in _SEARCHED if settings.get("search") and name not in set_by_user]
    return settings | dict.fromkeys(name for name in (*unused, *free) if name in settings)
