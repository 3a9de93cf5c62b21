import json
import pickle
import re
import subprocess
import sys
import zipfile

import catboost
import joblib
import lightgbm
import numpy as np
import pytest
import sklearn
import skops.io
import xgboost
from sklearn import ensemble, neighbors
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import xdrift as xd
from tests.models import zoo
from tests.models.test_contract import fitted
from xdrift.models import libraries
from xdrift.models.files import load_model
from xdrift.models.skops_files import is_plain

SKLEARN = ["isolation forest", "random forest", "gradient boosting", "histogram boosting"]
SKLEARN += ["linear pipeline", "forest pipeline"]
NATIVE = [name for name in zoo.CASES if name.split()[0] in ("xgboost", "lightgbm", "catboost")]


def saved(name, path):
    estimator = fitted(name).estimator
    if name in SKLEARN:
        skops.io.dump(estimator, path)
    else:
        getattr(estimator, "booster_", estimator).save_model(str(path))
    return path


@pytest.mark.parametrize(
    ("name", "file"),
    [*((name, "model.ubj") for name in NATIVE + SKLEARN), ("xgboost classifier", "model.json")],
)
def test_a_saved_model_scores_explains_and_refits_as_before(name, file, tmp_path):
    each, model = fitted(name), load_model(saved(name, tmp_path / file))
    rows = each.rows[each.rows.columns[::-1]]
    rows = rows.astype({"shop": str}) if each.case.categories else rows  # as a CSV file gives it
    np.testing.assert_allclose(model.score(rows), each.model.score(rows), atol=1e-6)
    np.testing.assert_allclose(model.anchored(each.X).explain(rows), each.model.explain(rows), atol=1e-5)
    assert model.kind == each.model.kind and list(model.categories) == list(each.model.categories)
    if each.case.categories and not name.startswith("catboost"):
        assert set(model.categories["shop"]) == set(zoo.LEVELS)
    if name.startswith("xgboost"):
        assert not model.can_refit
        with pytest.raises(xd.InputError, match="do not keep the settings"):
            model.refit(each.X, each.y, 0)
    else:
        scores = [either.refit(each.X, each.y, 3).score(rows) for either in (model, each.model)]
        np.testing.assert_allclose(*scores, atol=1e-6)


@pytest.mark.parametrize(("file", "compress"), [("model", 0), ("model.bin", 3), ("model.joblib.gz", 3)])
def test_a_pickle_is_opened_only_when_allowed(file, compress, tmp_path, monkeypatch):
    each = fitted("xgboost classifier")
    joblib.dump(each.estimator, tmp_path / file, compress)
    model = load_model(tmp_path / file, allow_pickle=True)
    assert model.fingerprint == each.model.fingerprint and model.can_refit
    monkeypatch.setattr(joblib, "load", lambda file: pytest.fail("it was opened"))
    with pytest.raises(xd.InputError, match="run any code.*--allow-pickle"):
        load_model(tmp_path / file)


def test_a_skops_file_with_a_function_in_it_needs_the_flag(tmp_path):
    each = fitted("random forest")
    skops.io.dump(make_pipeline(FunctionTransformer(zoo.rule), each.estimator), tmp_path / "model")
    with pytest.raises(xd.InputError, match="zoo.rule.*--allow-pickle"):
        load_model(tmp_path / "model")
    assert load_model(tmp_path / "model", allow_pickle=True).kind == "classifier"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (b"", "not a model file"),
        (b"x,y\n1,2\n", "not a model file"),
        (b'{"learner": 1}', "damaged, or no model"),
        (b"PK\x03\x04", "damaged, or no model"),
        (pickle.dumps({"a": 1}), "is a dict, which cannot score"),
    ],
)
def test_a_file_that_is_no_model_gets_one_message(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "model").write_bytes(content)
    with pytest.raises(xd.InputError, match=cause) as caught:
        load_model(tmp_path / "model", allow_pickle=True)
    assert "\n" not in str(caught.value) and str(tmp_path) in str(caught.value)


@pytest.mark.parametrize("name", ["xgboost booster", "lightgbm booster", "catboost booster", "random forest"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.95])
def test_a_file_that_is_cut_short_gets_one_message(name, share, tmp_path):
    path = saved(name, tmp_path / "model.ubj")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(xd.InputError, match="damaged"):
        load_model(path)


def test_a_binary_xgboost_file_is_refused_if_it_lacks_a_byte_or_claims_a_vast_list(tmp_path):
    path = saved("xgboost booster", tmp_path / "model.ubj")
    whole = path.read_bytes()
    vast = whole.replace(b"split_indices[$l#L\0\0\0\0\0", b"split_indices[$l#L\0\0\0\0\x20", 1)
    for content in (whole[:200], whole[:-30], whole[:-2], whole[:-1], vast):
        path.write_bytes(content)
        refused(path)


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("lightgbm booster", "lightgbm"),
        ("catboost booster", "catboost"),
        ("random forest", "skops.io"),
        ("pyod", ""),
    ],
)
def test_a_missing_library_is_named_with_its_extra(name, module, tmp_path, monkeypatch):
    path = (
        saved(name, tmp_path / "model")
        if module
        else joblib.dump(fitted(name).estimator, tmp_path / "model")[0]
    )
    monkeypatch.setitem(sys.modules, module or "pyod.models.iforest", None)
    with pytest.raises(xd.InputError, match=f"its '{(module or name).split('.')[0]}' extra"):
        load_model(path, allow_pickle=True)


def refused(path, cause="damaged"):
    with pytest.raises(xd.InputError, match=cause) as caught:
        load_model(path)
    assert "\n" not in str(caught.value)


def refused_as_newer(path, library, title, version):
    with pytest.raises(xd.InputError) as caught:
        load_model(path, allow_pickle=True)
    message = str(caught.value).replace(str(path), "")
    assert f"by {title} {version}, which is newer than the {library.__version__}" in message
    assert f"Install {title} {version} or newer" in message and "damaged" not in message


def test_a_lightgbm_file_may_have_windows_line_ends_and_a_byte_order_mark(tmp_path):
    each = fitted("lightgbm booster")
    text = each.estimator.model_to_string()
    (tmp_path / "model.txt").write_text(text, "utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(
        load_model(tmp_path / "model.txt").score(each.rows), each.model.score(each.rows)
    )


@pytest.mark.parametrize(
    "settings", [{"min_child_samples": 999}, {"linear_tree": True}, {"objective": "multiclassova"}]
)
def test_lightgbms_other_kinds_of_tree_are_not_called_damaged(settings, tmp_path):
    X = fitted("lightgbm booster").X
    estimator = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1, **settings)
    estimator.fit(X, np.digitize(X["loan amount"], [-0.5, 0.5])).booster_.save_model(tmp_path / "model.txt")
    np.testing.assert_allclose(
        load_model(tmp_path / "model.txt", output=2).score(X), estimator.predict_proba(X)[:, 2]
    )


def test_a_lightgbm_file_is_refused_wherever_its_last_lines_are_cut(tmp_path):
    text = fitted("lightgbm booster").estimator.model_to_string().rstrip()
    for end in range(text.index("end of parameters"), len(text)):
        (tmp_path / "model.txt").write_text(text[:end])
        refused(tmp_path / "model.txt", "cut short|lacks the last line")


@pytest.mark.parametrize(
    ("pattern", "wrong"),
    [
        (r"left_child=\d", "left_child=9"),
        (r"left_child=\d", "left_child=0"),
        (r"split_feature=\d", "split_feature=7"),
        (r"num_leaves=\d", "num_leaves=9"),
        (r"leaf_value=.", "leaf_value=x"),
        (r"threshold=.*\n", ""),
        (r"(?m)(^threshold=(\S+ )*?)0 ", r"\g<1>7 "),
        (r"num_class=1", "num_class=3"),
    ],
)
def test_a_lightgbm_file_that_is_damaged_inside_is_refused(pattern, wrong, tmp_path):
    text = fitted("lightgbm booster").estimator.model_to_string()
    (tmp_path / "model.txt").write_text(re.sub(pattern, wrong, text, count=1))
    refused(tmp_path / "model.txt")


@pytest.mark.parametrize(
    ("field", "wrong"), [("left_children", 10**8), ("right_children", 0), ("split_indices", 99)]
)
def test_an_xgboost_file_with_a_wrong_index_is_refused(field, wrong, tmp_path):
    content = json.loads(fitted("xgboost booster").estimator.save_raw("json"))
    tree = content["learner"]["gradient_booster"]["model"]["trees"][-1]
    last_split = np.flatnonzero(np.array(tree["left_children"]) > 0)[-1]
    tree[field][last_split] = wrong
    (tmp_path / "model.json").write_text(json.dumps(content))
    refused(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("pattern", "wrong"),
    [
        ('"num_feature":"4"', '"num_feature":"5"'),
        (r'("split_type":\[.*?)0\]', r"\g<1>1]"),
        (r'"tree_info":\[0', '"tree_info":[5'),
    ],
)
def test_an_xgboost_file_whose_parts_disagree_is_refused(pattern, wrong, tmp_path):
    text = fitted("xgboost booster").estimator.save_raw("json").decode()
    (tmp_path / "model.json").write_text(re.sub(pattern, wrong, text))
    refused(tmp_path / "model.json")


def test_an_xgboost_ranker_and_catboosts_json_are_read(tmp_path):
    each = fitted("random forest")
    ranker = xgboost.XGBRanker(n_estimators=2).fit(each.X, each.y, qid=np.arange(400) // 20)
    ranker.save_model(tmp_path / "ranker.json")
    np.testing.assert_allclose(load_model(tmp_path / "ranker.json").score(each.X), ranker.predict(each.X))
    each = fitted("catboost classifier")
    each.estimator.save_model(str(tmp_path / "cat.json"), format="json")
    np.testing.assert_allclose(
        load_model(tmp_path / "cat.json").score(each.rows), each.model.score(each.rows)
    )


def test_a_catboost_file_that_lacks_its_last_bytes_is_refused(tmp_path):
    path = saved("catboost classifier", tmp_path / "model.cbm")
    path.write_bytes(path.read_bytes()[:-8])
    refused(path)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    "estimator",
    [
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        neighbors.KNeighborsClassifier(),
        MLPClassifier((3,), max_iter=2),
        ensemble.VotingClassifier([("a", LogisticRegression())], voting="soft"),
        make_pipeline(SelectKBest(k=2), LogisticRegression()),
        ensemble.BaggingClassifier(n_estimators=2, max_features=2),
        ensemble.AdaBoostClassifier(n_estimators=2),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_sound_skops_file_needs_no_flag(estimator, tmp_path):
    each = fitted("gradient boosting")
    skops.io.dump(estimator.fit(each.X, each.y), tmp_path / "model")
    np.testing.assert_allclose(
        load_model(tmp_path / "model").score(each.X), estimator.predict_proba(each.X)[:, 1]
    )


def test_what_a_trusted_module_only_imports_is_not_trusted():
    assert is_plain("sklearn.model_selection._split.KFold")
    assert not is_plain("sklearn.model_selection._split.signature")


@pytest.mark.parametrize("name", ["random forest", "forest pipeline", "histogram boosting", "neighbours"])
def test_a_skops_file_with_a_wrong_index_is_refused(name, tmp_path):
    if name == "neighbours":
        each = fitted("gradient boosting")
        estimator = neighbors.KNeighborsClassifier().fit(each.X, each.y)
        estimator._tree.__getstate__()[1][0] = 10**9
    else:
        estimator = pickle.loads(pickle.dumps(fitted(name).estimator))
    if name == "histogram boosting":
        estimator._predictors[0][0].nodes["right"][0] = 10**9
    elif name != "neighbours":
        forest = estimator[-1] if name == "forest pipeline" else estimator
        forest.estimators_[-1].tree_.__getstate__()["nodes"]["feature"][0] = forest.n_features_in_
    skops.io.dump(estimator, tmp_path / "model")
    refused(tmp_path / "model", "does not exist|do not exist")


@pytest.mark.parametrize("settings", [{"booster": "gblinear"}, {"multi_strategy": "multi_output_tree"}])
def test_xgboosts_other_kinds_of_model_pass_their_trial(settings, tmp_path):
    X = fitted("gradient boosting").X
    estimator = xgboost.XGBRegressor(n_estimators=2, **settings).fit(X, X[["age", "noise"]])
    estimator.save_model(tmp_path / "model.ubj")
    np.testing.assert_allclose(
        load_model(tmp_path / "model.ubj", output=0).score(X), estimator.predict(X)[:, 0]
    )


@pytest.mark.parametrize("package", ["xgboost", "lightgbm", "catboost"])
def test_a_trial_imports_only_its_own_library(package):
    program = libraries.ALONE.format(package=package) + "import sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert loaded & {"xgboost", "lightgbm", "catboost", "xdrift", "sklearn", "polars", "matplotlib"} == {
        package
    }


def test_a_trial_that_cannot_start_does_not_blame_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(libraries, "ALONE", "import no_{package}")
    refused(
        saved("xgboost booster", tmp_path / "model.json"), "model.json: It is tried.*could not import xgboost"
    )


@pytest.mark.parametrize("kind", ["json", "ubj"])
def test_a_newer_xgboost_file_is_read_only_if_all_of_it_is_understood(kind, tmp_path):
    each = fitted("xgboost booster")
    path = tmp_path / "model"
    content = bytes(each.estimator.save_raw(kind))
    major = xgboost.__version__[0]
    version = f"9.{xgboost.__version__.split('.')[1]}"
    if kind == "json":
        newer = content.replace(f'"version":[{major}'.encode(), b'"version":[9')
        unknown_field = newer.replace(b'"tree_info"', b'"tree_scales":"2","tree_info"')
    else:
        newer = content[:-6] + b"\x09" + content[-5:]
        length = b"L" + bytes(7)
        unknown_field = newer.replace(
            b"\x09tree_info", b"\x0btree_scalesS%b\x012%b\x09tree_info" % (length, length)
        )
    path.write_bytes(newer)
    np.testing.assert_array_equal(load_model(path).score(each.rows), each.model.score(each.rows))
    for content in (unknown_field, newer.replace(b"left_children", b"west_children")):
        path.write_bytes(content)
        refused_as_newer(path, xgboost, "XGBoost", version)


def test_a_pickle_of_a_newer_library_says_so(tmp_path, monkeypatch):
    path = tmp_path / "model.pkl"
    content = pickle.dumps(fitted("xgboost classifier").estimator)
    path.write_bytes(re.sub(rb"(version\[#L\0{7}\x03i).i.", b"\\1\x09i\x01", content, flags=re.DOTALL))
    refused_as_newer(path, xgboost, "XGBoost", "9.1")
    monkeypatch.setattr("sklearn.base.__version__", "9.1.0")
    joblib.dump(fitted("random forest").estimator, path)
    refused_as_newer(path, sklearn, "scikit-learn", "9.1")


def test_a_newer_lightgbm_file_says_so(tmp_path):
    text = fitted("lightgbm booster").estimator.model_to_string()
    (tmp_path / "model").write_text(re.sub(r"version=v\d", "version=v9", text))
    refused_as_newer(tmp_path / "model", lightgbm, "LightGBM", "9")


def test_a_newer_catboost_file_is_read_only_if_all_of_it_is_understood(tmp_path):
    each = fitted("catboost classifier")
    path = tmp_path / "model"
    estimator = each.estimator.copy()
    estimator.get_metadata()["catboost_version_info"] = "Git info:\n    Branch: tags/v9.0.1\n"
    estimator.save_model(str(path))
    np.testing.assert_array_equal(load_model(path).score(each.rows), each.model.score(each.rows))
    path.write_bytes(path.read_bytes().replace(b"Model_v1", b"Model_v2"))
    refused_as_newer(path, catboost, "CatBoost", "9.0.1")
    estimator.save_model(str(path), "json")
    refused_as_newer(path, catboost, "CatBoost", "9.0.1")


def test_a_newer_skops_file_is_read_only_if_its_protocol_and_its_scikit_learn_are_not_newer(tmp_path):
    each = fitted("random forest")
    path = tmp_path / "model"
    with zipfile.ZipFile(saved("random forest", tmp_path / "original")) as original:
        parts = {name: original.read(name) for name in original.namelist()}
    schema = parts.pop("schema.json").decode().replace(f'"{skops.__version__}"', '"9.1.0"')

    def written(text):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in (parts | {"schema.json": text}).items():
                archive.writestr(name, content)
        return path

    np.testing.assert_array_equal(load_model(written(schema)).score(each.rows), each.model.score(each.rows))
    for text in (
        re.sub(r'"protocol": \d+', '"protocol": 99', schema),
        schema.replace("TreeNode", "BushNode"),
    ):
        refused_as_newer(written(text), skops, "skops", "9.1")
    refused_as_newer(written(schema.replace(sklearn.__version__, "9.2.0")), sklearn, "scikit-learn", "9.2")
