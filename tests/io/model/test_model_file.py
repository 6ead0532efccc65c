import copy
import dataclasses
import json
import pickle
import subprocess
import sys
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import ordsdr
from ordsdr import DR, SAVE, SIR, OrderedPCA, Reordered, SDRClassifier, SDRRegressor
from ordsdr.io.model.archive import write_archive
from ordsdr.io.model.records import RECORDS, Record
from ordsdr.io.model_file import disclosures, load, load_with_encoding, save
from ordsdr.registry import METHODS, estimator_class


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def table(rng, n=120, p=4):
    X = pd.DataFrame(rng.normal(size=(n, p)) + 5, columns=[f"<{j}>$" for j in range(p)])
    y = X.iloc[:, 0] + (X.iloc[:, 1] - 5) ** 2 + 0.2 * rng.normal(size=n)
    return X, y, pd.qcut(y, 3, labels=["=low", 'mi"d', "hïgh"]).astype(str)


def round_trip(model, path):
    save(model, path)
    return load(path)


def outputs(model, X):
    methods = ("transform", "predict", "predict_proba")
    return [getattr(model, name)(X) for name in methods if hasattr(model, name)]


@pytest.mark.filterwarnings("ignore:.*likely noise")  # some methods find nothing in 30 rows
@pytest.mark.parametrize("shape", [(120, 4), (30, 40)], ids=["tall", "wide"])
@pytest.mark.parametrize("method", METHODS)
def test_every_estimator_comes_back_exactly(method, shape, rng, path):
    model = estimator_class(method)()
    X, y, classes = table(rng, *shape)
    if method not in ("classifier", "regressor"):
        model.set_params(n_components=1)
    if method == "survival":
        y = np.rec.fromarrays([np.arange(len(y)) % 4 > 0, np.exp(-y)])
    model.fit(X, classes if is_classifier(model) else y)

    loaded = round_trip(model, path)

    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    for mine, theirs in zip(outputs(loaded, X), outputs(model, X), strict=True):
        assert_array_equal(mine, theirs, strict=True)
    pd.testing.assert_frame_equal(loaded.summary(), model.summary(), check_exact=True)
    assert loaded.summary().attrs == model.summary().attrs


def test_every_field_of_every_record_is_in_the_format():
    missing = {
        (name, field.name)
        for name, record in RECORDS.items()
        if dataclasses.is_dataclass(record.cls)
        for field in dataclasses.fields(record.cls)
        if field.name not in {record.attributes.get(key, key) for key in record.fields}
    }
    # Only a fit needs these.
    assert missing == {
        ("slicing", "first"),
        ("reduction", "extras"),
        ("tuned", "recipe"),
        ("tuned", "evidence"),
        ("tuned", "ramps"),
    }


def test_a_renamed_attribute_keeps_its_stored_key():
    renamed = dataclasses.make_dataclass("Renamed", [("centre", float)])
    record = Record(renamed, attributes={"mean": "centre"})
    assert record.take_apart(renamed(centre=2.0)) == {"mean": 2.0}
    assert record.build({"mean": 2.0}) == renamed(centre=2.0)


def test_partial_custom_and_joint_models_come_back_exactly(rng, path):
    X, y, classes = table(rng)
    sites = X.assign(site=["a", "b"] * 60)
    for model, rows, response in [
        (ordsdr.PartialSAVE(2, by="site"), sites, y),
        (ordsdr.CustomReduction(lambda moments: moments.between, 1), X, classes),
        (SIR(2), X, np.c_[y, X.iloc[:, 2]]),
    ]:
        loaded = round_trip(model.fit(rows, response), path)
        assert_array_equal(loaded.transform(rows), model.transform(rows))
        assert loaded.summary().attrs == model.summary().attrs


def test_a_new_process_gives_the_same_bits(rng, tmp_path):
    X, y, classes = table(rng)
    models = [DR(2).fit(X, y), SDRClassifier().fit(X, classes), SDRRegressor().fit(X, y)]
    for k, model in enumerate(models):
        save(model, tmp_path / str(k))
    X.to_pickle(tmp_path / "X")
    code = (
        "import pandas as pd; from ordsdr.io.model_file import load; X = pd.read_pickle('X');"
        "pd.to_pickle([load('0').transform(X), load('1').predict_proba(X), load('2').predict(X)],"
        "'out')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)

    for model, theirs in zip(models, pd.read_pickle(tmp_path / "out"), strict=True):
        assert_array_equal(outputs(model, X)[-1], theirs, strict=True)


def test_reordered_columns_are_refused_after_loading(rng, path):
    X, y, _ = table(rng)
    with pytest.raises(ValueError, match="same order"):
        round_trip(DR(2).fit(X, y), path).transform(X.iloc[:, ::-1])


@pytest.mark.parametrize(
    "labels",
    [["a", "b"], np.array(["a", "b"]), [b"a", b"b"], [True, False], np.int8([3, 7]), [2**62, 1]],
)
def test_labels_keep_their_type(labels, rng, path):
    X, y = rng.normal(size=(40, 3)), np.tile(labels, 20)
    X[::2] += 3
    model = SDRClassifier(kernel="sir", rule="lda").fit(X, y if y.ndim else list(y))
    assert_array_equal(round_trip(model, path).predict(X), model.predict(X), strict=True)


def test_settings_and_evidence_come_back(rng, path):
    X, y, classes = table(rng)
    model = DR("auto", slice_edges=np.array([5.0, 6.0])).set_output(transform="pandas").fit(X, y)
    save(model, path, encoding={"columns": ["a"]})
    loaded, encoding = load_with_encoding(path)
    assert encoding == {"columns": ["a"]}
    assert_array_equal(loaded.slice_edges, [5.0, 6.0])
    pd.testing.assert_frame_equal(loaded.transform(X), model.transform(X))
    pd.testing.assert_frame_equal(loaded.cv_results_, model.cv_results_)

    priors = {"=low": 0.5, 'mi"d': 0.25, "hïgh": 0.25}
    tuned = SDRClassifier(priors=priors, rule=("lda", "spline"), screening=[2, None])
    loaded = round_trip(tuned.fit(X, classes), path)
    assert loaded.get_params() == tuned.get_params()
    pd.testing.assert_frame_equal(loaded.cv_results_, tuned.cv_results_)


def test_a_stream_is_solved_before_it_is_saved(rng, path):
    X, _, classes = table(rng)
    model = SAVE(2).partial_fit(X[:60], classes[:60]).partial_fit(X[60:], classes[60:])
    loaded = round_trip(model, path)
    assert_array_equal(loaded.transform(X), model.transform(X))
    with pytest.raises(ValueError, match="read from a file"):
        loaded.partial_fit(X, classes)


def test_own_objects_are_refused_and_the_ways_out_work(rng, path):
    X, y, _ = table(rng)
    wrapped = Reordered(PCA(), 2).fit(X, y)
    with pytest.raises(ValueError, match=r"transformer \(PCA\).*joblib.dump"):
        save(wrapped, path)
    with pytest.raises(ValueError, match="named order"):
        save(DR(order=lambda projected: projected.between).fit(X, y), path)
    with pytest.raises(ValueError, match="given a PCA"):
        save(PCA().fit(X), path)
    with pytest.raises(NotFittedError):
        save(DR(), path)
    split = SDRRegressor(cv=KFold(3)).fit(X, y)
    with pytest.raises(ValueError, match=r"set_params\(cv=5\)"):
        save(split, path)
    assert not path.exists()

    before = split.predict(X)
    assert_array_equal(round_trip(split.set_params(cv=5), path).predict(X), before)
    joblib.dump(wrapped, path)
    assert_array_equal(joblib.load(path).transform(X), wrapped.transform(X))


def test_a_users_class_is_loaded_only_when_it_is_handed_over(rng, path):
    class SIR(DR):  # even under one of our names
        pass

    X, y, _ = table(rng)
    model = SIR(2).fit(X, y)
    save(model, path)
    with pytest.raises(ValueError, match=r"classes=\[SIR\]"):
        load(path)
    assert_array_equal(load(path, classes=[SIR]).transform(X), model.transform(X))


def test_a_failed_save_leaves_the_old_file(rng, path, monkeypatch):
    X, y, _ = table(rng)
    save(DR(2).fit(X, y), path)
    before = path.read_bytes()

    def interrupted(file, **arrays):
        file.write(b"PK")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(SIR().fit(X, y), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def rebuilt_slice_means(model):
    result = model._fitted().result
    directions = result.directions
    means = result.ranking.projected.means[:, : len(directions)]
    return result.mean + means @ np.linalg.pinv(directions).T


@pytest.mark.parametrize("weight", [1, 9])
def test_a_class_of_one_row_is_not_stored_as_its_mean(weight, rng, path):
    X, y = rng.normal(size=(61, 5)), np.r_[np.arange(60) % 2, 2]
    model = SAVE().fit(X, y, np.r_[np.ones(60), weight])
    assert_allclose(rebuilt_slice_means(model)[2], X[-1])

    loaded = round_trip(model, path)

    assert np.abs(rebuilt_slice_means(loaded) - X[-1]).max(axis=1).min() > 0.3
    assert_array_equal(loaded.transform(X), model.transform(X))
    assert_array_equal(loaded.reorder("f").components_, model.reorder("f").components_)
    with pytest.raises(ValueError, match="Reorder the model before saving"):
        loaded.reorder("bayes_error")
    assert "class 2" in disclosures(model)[0]


def test_a_wide_file_does_not_span_the_rows_yet_reorders_exactly(rng, path):
    X, y = rng.normal(size=(40, 300)), np.arange(40) % 2
    model = OrderedPCA(2).fit(X, y)

    def share_spanned(directions):
        basis = np.linalg.qr(directions.T)[0]
        return np.square((X - model.mean_) @ basis).sum() / np.square(X - model.mean_).sum()

    loaded = round_trip(model, path)

    with np.load(path) as file:
        stored = np.vstack([a for a in file.values() if a.ndim == 2 and a.shape[1] == 300])
    assert share_spanned(model.directions_) == pytest.approx(1)
    assert share_spanned(stored) < 0.25
    for order in ("eigenvalue", "welch", "bayes_error", "t"):
        assert_array_equal(loaded.reorder(order).components_, model.reorder(order).components_)
    with pytest.raises(ValueError, match="left out"):
        loaded.reorder(lambda projected: -projected.eigenvalues)
    again = round_trip(pickle.loads(pickle.dumps(copy.deepcopy(loaded.reorder("welch")))), path)
    assert_allclose(again.transform(X), model.reorder("welch").transform(X), atol=1e-12)
    assert disclosures(model) == []


@pytest.mark.parametrize("weights", [None, np.full(40, 30)])
def test_a_wide_fit_with_more_directions_than_half_its_rows_needs_leave(weights, rng, path):
    X, y = rng.normal(size=(40, 300)), np.arange(40) % 2
    model = OrderedPCA(21, weighting="counts").fit(X, y, weights)
    with pytest.raises(ValueError, match=r"21 directions.*at most 20.*allow_rows=True"):
        save(model, path)
    assert not path.exists()
    save(model, path, allow_rows=True)
    assert_array_equal(load(path).transform(X), model.transform(X))
    assert "21 directions" in disclosures(model)[0]
    save(clone(model).set_params(n_components=20).fit(X, y, weights), path)
    save(OrderedPCA().fit(X[:, :30], y), path)


def test_the_covariance_is_left_out_where_a_flag_marks_one_row(rng, path):
    X, y = np.c_[rng.normal(size=(200, 19)), np.arange(200) == 7], np.arange(200) % 2

    def rebuilt_row(model):
        covariance = np.linalg.pinv(model.directions_.T @ model.directions_)
        return model.mean_ + 200 * covariance[-1]

    model = DR(2, shrinkage=0).fit(X, y)
    assert_allclose(rebuilt_row(model)[:-1], X[7, :-1], atol=0.02)
    loaded = round_trip(model, path)
    assert np.abs(rebuilt_row(loaded) - X[7])[:-1].mean() > 0.5
    assert_array_equal(loaded.transform(X), model.transform(X))
    assert "covariance" in disclosures(DR().fit(X, y))[0]


def test_the_file_does_not_grow_with_the_rows(rng, path):
    sizes = []
    for n in (100, 10_000):
        save(DR().fit(*table(rng, n)[:2]), path)
        sizes.append(path.stat().st_size)
    assert sizes[0] == sizes[1]


@pytest.fixture
def parts(rng, path):
    """The header and arrays of a good file at ``path``."""
    X, _, classes = table(rng)
    save(SDRClassifier().fit(X, classes), path)
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").item()), arrays


def resave(path, header, arrays):
    """Write a file whose digest is right, so that what it holds must be found wanting."""
    write_archive(path, {key: header[key] for key in header if key != "digest"}, arrays)


def rewrite(path, header, arrays, write=np.savez):
    with path.open("wb") as file:
        write(file, header=json.dumps(header), **arrays)


def test_newer_and_foreign_files_are_named_as_such(parts, path):
    header, arrays = parts
    for change, message in [
        ({"version": 4}, "version 4.*upgrade"),
        ({"estimator": "Future"}, "newer ordsdr"),
        ({"estimator": "os.system"}, "damaged"),
        ({"format": "other"}, "not an ordsdr model"),
    ]:
        resave(path, header | change, arrays)
        with pytest.raises(ValueError, match=message):
            load(path)
    for content in (b"", b"a,b\n1,2\n", pickle.dumps(DR())):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not an ordsdr model"):
            load(path)
    with pytest.raises(ValueError, match="not a file"):
        load(path.parent)


def test_an_altered_file_is_refused_but_a_repacked_one_is_not(parts, path):
    header, arrays = parts
    unsigned = {key: header[key] for key in header if key != "digest"}
    floats = [
        name for name, array in arrays.items() if array.dtype == float and np.isfinite(array).any()
    ]
    renamed = header | {"feature_names": {"texts": list("abcd")}}
    for changed in [
        (renamed, arrays),
        (unsigned, arrays),
        (header | {"version": 1}, arrays),
        *((header, arrays | {name: np.nextafter(arrays[name], 1e9)}) for name in floats),
    ]:
        rewrite(path, *changed)
        with pytest.raises(ValueError, match="altered"):
            load(path)
    rewrite(path, dict(reversed(header.items())), dict(reversed(arrays.items())))
    assert load(path).n_features_in_ == 4


def test_a_pickle_inside_the_file_is_never_run(parts, path):
    marker = path.with_name("ran")

    class Touch:
        def __reduce__(self):
            return marker.touch, ()

    rewrite(path, parts[0], parts[1] | {"state.mean": np.array([Touch()])})
    with pytest.raises(ValueError, match="damaged"):
        load(path)
    assert not marker.exists()


def test_sizes_that_the_file_cannot_hold_are_refused(parts, path):
    header, arrays = parts
    rewrite(path, header, arrays | {"state.mean": np.zeros(10**6)}, np.savez_compressed)
    with pytest.raises(ValueError, match="too large"):
        load(path)

    rewrite(path, header, arrays)
    with zipfile.ZipFile(path, "a") as archive, archive.open("claim.npy", "w") as member:
        claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(member, claim)
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_a_cut_or_flipped_file_is_refused_or_unharmed(parts, path, rng):
    good, X = path.read_bytes(), table(rng)[0]
    expected = load(path).predict_proba(X)
    for length in rng.integers(2, len(good), 40):
        path.write_bytes(good[:length])
        with pytest.raises(ValueError, match="cut short"):
            load(path)
    refused = 0
    for place in rng.integers(len(good), size=100):
        path.write_bytes(good[:place] + bytes([good[place] ^ 16]) + good[place + 1 :])
        try:
            loaded = load(path)
        except ValueError:
            refused += 1
        else:
            assert_array_equal(loaded.predict_proba(X), expected)
    assert refused > 50


def test_an_array_of_the_wrong_shape_is_refused(parts, path):
    header, arrays = parts
    for name, array in ((name, array) for name, array in arrays.items() if array.size):
        resave(path, header, arrays | {name: np.concatenate([array] * 7)})
        with pytest.raises(ValueError, match="damaged"):
            load(path)
