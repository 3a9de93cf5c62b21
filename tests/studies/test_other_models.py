import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift import studies
from xdrift.explain import methods
from xdrift.intervals import Interval, with_limits
from xdrift.studies import fidelity
from xdrift.studies.other_models import last_window, verdicts
from xdrift.studies.setup import Setup
from xdrift.studies.tables import pick

SMALL = {"n_trees": 20, "n_shuffles": 19, "n_rounds": 5, "boosted_samples": 2}


@pytest.fixture(scope="module")
def shifted():
    return xd.split(xd.simulate("sudden", size=4, n_rows=1000, n_features=4, rng=0), windows=2)


def with_explainer(periods, compute):
    setup = Setup(periods, explainer=methods.Explainer("mine", "mine", compute), n_trees=20, n_seeds=2)
    return last_window(setup).set_index(["model", "measure"])["estimate"]


def test_a_further_pair_is_compared_beside_the_books(shifted, tmp_path):
    (tmp_path / "mine.py").write_text("def size(model, X):\n    return X.abs()\n")
    study = studies.compare_methods([shifted], explainer=f"{tmp_path}/mine.py:size", **SMALL)
    changes = with_limits(study.changes).set_index("method")
    assert len(changes) == 10
    assert changes.index[-1] == "Isolation Forest, mine.py:size"
    assert changes["moved"].iloc[-1] == 0  # it ignores the model
    assert changes.loc["Mahalanobis distance, SHAP", "clear"]
    assert {finding.verdict for finding in study.findings} == {"unclear"}  # one dataset is no evidence


def test_a_detector_whose_scores_cross_zero_gets_the_figure_of_chapter_5(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from sklearn.ensemble import IsolationForest\n\n"
        "class Shifted(IsolationForest):\n"
        "    def score_samples(self, X):\n"
        "        return super().score_samples(X) + 0.45\n\n"
        "def make(seed):\n"
        "    return Shifted(n_estimators=10, random_state=seed)\n"
    )
    periods = xd.split(xd.simulate("none", n_rows=1000, n_features=4, rng=0), windows=1)
    setup = Setup(periods, f"{tmp_path}/mine.py:make", "occlusion", n_seeds=2)
    in_chapter_5 = pick(fidelity.advantage(fidelity.response_curves(setup, [])), k=2)["estimate"].item()
    here = pick(last_window(setup), model="static", measure="random")["estimate"].item()
    assert here.value == pytest.approx(in_chapter_5.value, rel=0.01) and here.interval().low > 1


def test_a_pair_that_does_not_fit_is_refused(shifted):
    with pytest.raises(xd.InputError, match="'diffi' does not apply .* exiffi, exiffi-authors, shap"):
        studies.compare_methods([shifted], detector="eif", explainer="diffi", **SMALL)


def test_a_constant_explanation_is_its_own_floor(shifted):
    estimates = with_explainer(shifted, lambda model, X: np.tile([4.0, 3, 2, 1], (len(X), 1)))
    assert estimates["static", "floor"].value == pytest.approx(0)
    assert estimates["static", "constant"].value == pytest.approx(1)
    assert estimates["window only", "moved"].value == pytest.approx(0)
    assert estimates["window only", "gap"].value == pytest.approx(0)


def test_an_explanation_that_is_noise_does_not_beat_random_features(shifted):
    estimates = with_explainer(shifted, lambda model, X: np.random.default_rng(1).random(X.shape))
    ratio = estimates["static", "random"].interval()
    assert ratio.low < 1 < ratio.high


def results(by_method):
    """Tables as the study makes them, in which every measure of a method has the same value a dataset."""
    changes = pd.DataFrame(
        {
            "dataset": dataset,
            "method": method,
            "learner": method,
            "explainer": "its own",
            "estimate": Interval(value),
        }
        for method, values in by_method.items()
        for dataset, value in enumerate(values)
    )
    moved = changes.assign(model="window only", measure="moved")
    return pd.concat([moved, changes.assign(model="static", measure="random")]), changes


def test_findings_tell_the_learner_from_the_explainer():
    base = np.array([2.0, 2.1, 2.2, 2.3, 2.4])
    noise = np.array([0.001, -0.001, 0.002, 0, -0.002])
    tables = results(
        {
            verdicts.PAPERS: base,
            verdicts.FOREST_SHAP: base + 0.1 - noise,
            verdicts.BOOSTED_SHAP: base + 0.1 + noise,
        }
    )
    assert {finding.name: finding.verdict for finding in verdicts.findings(*tables)} == {
        "every_method_beats_random": "yes",
        "methods_agree": "yes",
        "explainer_matters": "yes",
        "learner_matters": "no",
    }


def test_one_weak_method_decides_a_claim_about_all():
    base = np.array([2.0, 2.1, 2.2, 2.3, 2.4])
    beats_random, agree, *_ = verdicts.findings(*results({verdicts.PAPERS: base, "weak": 1 / base}))
    assert beats_random.verdict == agree.verdict == "no"
    assert "weak" in beats_random.evidence
