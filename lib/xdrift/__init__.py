"""Do a model's explanations survive data drift?

The names below are the public interface. Everything in the subpackages serves the book and may change. Each name
is imported on first use, so that a command loads only what it needs.
"""

# ruff: noqa: F401
from importlib import import_module
from threading import RLock
from typing import TYPE_CHECKING, Any

_MODULE_OF = {
    "InputError": "errors",
    "adapt": "models",
    "anomaly_score": "forest.scores",
    "audit": "checks.audit",
    "calibrated_alarm": "drift.alarm",
    "check_retraining": "checks.retraining.check",
    "controls": "explain.controls",
    "covariate_shift": "drift.covariate",
    "diffi": "forest.exiffi",
    "drift_score": "drift.wasserstein",
    "exiffi": "forest.exiffi",
    "fidelity": "explain.fidelity",
    "fit_detector": "explain.fitted",
    "grow_forest": "forest.growing",
    "load": "datasets.catalog",
    "load_results": "publish.stored_runs",
    "moved_by_feature": "explain.moved",
    "plant": "datasets.planting",
    "residual_test": "drift.residual",
    "retrain": "checks.retraining.retrain",
    "shap_values": "explain.explainers",
    "simulate": "datasets.scenarios",
    "split": "data.periods",
    "stability_score": "explain.stability_score",
    "transfer": "explain.transfer",
}
__all__ = list(_MODULE_OF)
_IMPORTING = RLock()
"""Two threads that import the scientific libraries at once can each meet the other's half-made modules."""

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from xdrift.checks.audit import audit
    from xdrift.checks.retraining.check import check_retraining
    from xdrift.checks.retraining.retrain import retrain
    from xdrift.data.periods import split
    from xdrift.datasets.catalog import load
    from xdrift.datasets.planting import plant
    from xdrift.datasets.scenarios import simulate
    from xdrift.drift.alarm import calibrated_alarm
    from xdrift.drift.covariate import covariate_shift
    from xdrift.drift.residual import residual_test
    from xdrift.drift.wasserstein import drift_score
    from xdrift.errors import InputError
    from xdrift.explain.controls import controls
    from xdrift.explain.explainers import shap_values
    from xdrift.explain.fidelity import fidelity
    from xdrift.explain.fitted import fit_detector
    from xdrift.explain.moved import moved_by_feature
    from xdrift.explain.stability_score import stability_score
    from xdrift.explain.transfer import transfer
    from xdrift.forest.exiffi import diffi, exiffi
    from xdrift.forest.growing import grow_forest
    from xdrift.forest.scores import anomaly_score
    from xdrift.models import adapt
    from xdrift.publish.stored_runs import load_results
else:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'xdrift' has no attribute {name!r}")
        with _IMPORTING:
            globals()[name] = getattr(import_module(f"xdrift.{_MODULE_OF[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
