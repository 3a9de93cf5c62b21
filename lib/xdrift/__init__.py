"""Do a model's explanations survive data drift?

The names below are the public interface. Everything in the subpackages serves the book and may change.
"""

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

__all__ = [
    "InputError",
    "adapt",
    "anomaly_score",
    "audit",
    "calibrated_alarm",
    "check_retraining",
    "controls",
    "covariate_shift",
    "diffi",
    "drift_score",
    "exiffi",
    "fidelity",
    "fit_detector",
    "grow_forest",
    "load",
    "load_results",
    "moved_by_feature",
    "plant",
    "residual_test",
    "retrain",
    "shap_values",
    "simulate",
    "split",
    "stability_score",
    "transfer",
]
