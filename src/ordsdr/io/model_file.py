"""Save a fitted estimator to a file of plain numbers and text, and load it again."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import ordsdr
from ordsdr.core.methods.kernel_sir import KernelScores
from ordsdr.core.search.tuning import Tuned
from ordsdr.errors import InputError, Setting, ignoring
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.base.ranked import RankedTransformer
from ordsdr.estimators.methods.classical import CustomReduction
from ordsdr.io.atomic import StrPath
from ordsdr.io.model.archive import Arrays, ModelFileError, damaged, read_archive, write_archive
from ordsdr.io.model.codec import Encoder, ForeignObjectError, build, decode
from ordsdr.io.model.migration import Header, migrate
from ordsdr.io.model.withholding import disclosures, rows_given_back, withhold
from ordsdr.preparation.preparer import Preparer, split_pipeline
from ordsdr.registry import METHODS

__all__ = ["disclosures", "load", "load_with_encoding", "rows_given_back", "save"]

_ESTIMATORS = frozenset({*METHODS.values(), "CustomReduction"})
_STORED_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "prepare_")
_PICKLE = "store the model with joblib.dump, whose files run code when they are loaded"
# These steer the fit and play no part after it.
_STAND_INS = {"cv": "cv=5", "random_state": "random_state=0"}


def save(
    model: BaseEstimator,
    path: StrPath,
    allow_rows: bool = False,
    *,
    encoding: dict[str, Any] | None = None,
) -> None:
    """Write a fitted estimator to a file that holds neither code nor the training rows.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, or of a method of your own that is built on it; or a
        ``Pipeline`` of a :class:`Preparer` and such an estimator.
    path : str or path
        The file, under exactly this name. It is replaced only once the new one is complete.
    allow_rows : bool, default=False
        Save even a model that would give training rows back: one that stores rows, their scores
        or people's names, or a fit to wide data that keeps more directions than half its rows.
    encoding : dict, optional
        How ``ordsdr fit`` read the table, in plain JSON types.

    Raises
    ------
    ValueError
        If the model holds an object that is not plain data, such as a callable ``order``, or
        would give rows back.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import DR, load, save
    >>> X, y = load_wine(return_X_y=True)
    >>> with TemporaryDirectory() as folder:
    ...     save(DR(n_components=2).fit(X, y), f"{folder}/wine.npz")
    ...     load(f"{folder}/wine.npz")
    DR(n_components=2)
    """
    preparer, estimator = split_pipeline(model)
    if not isinstance(estimator, Reducer):
        raise ValueError(
            "save takes one of ordsdr's estimators, or a Pipeline of a Preparer and one, and then "
            f"a path, but was given a {type(estimator).__name__}. For a longer pipeline or a "
            f"search, save the step itself, or {_PICKLE}."
        )
    check_is_fitted(estimator)
    encode = Encoder()
    header = {"written_by": ordsdr.__version__, **_encode_estimator(estimator, encode)}
    if preparer is not None:
        check_is_fitted(preparer)
        header["pipeline"] = {
            "steps": [name for name, _ in model.steps],
            "preparation": encode(preparer.preparation_, "pipeline.preparation"),
            "output": _output_of(preparer),
        }
    if not allow_rows and (reason := rows_given_back(model)):
        remedy = " to save it as it is, and guard the file as you would the data."
        raise InputError(
            f"The model was not saved. {reason} Or use ", Setting("allow_rows", True), remedy
        )
    write_archive(path, header | {"encoding": encoding}, encode.arrays)


def _encode_estimator(model: Reducer, encode: Encoder) -> dict[str, Any]:
    name, parameters = type(model).__name__, _encode_parameters(model, encode)
    try:
        for key in vars(model):
            if key.endswith("_") and not key.startswith("_") and key not in _STORED_ATTRIBUTES:
                raise ForeignObjectError(key)
        state = encode(withhold(model._fitted()), "state")
    except ForeignObjectError as error:
        raise ValueError(
            f"This {name} holds an object ({error}) that a model file cannot. Fit it again with "
            f"a named order and with text or numbers as classes, or {_PICKLE}."
        ) from None
    preparer = getattr(model, "prepare_", None)
    return {
        "estimator": name,
        "built_in": name in _ESTIMATORS and type(model) is getattr(ordsdr, name),
        "parameters": parameters,
        "n_features": int(model.n_features_in_),
        "feature_names": encode(getattr(model, "feature_names_in_", None), "feature_names"),
        "output": _output_of(model),
        "preparation": preparer and encode(preparer.preparation_.without_unused(), "preparation"),
        "domain": encode(getattr(model, "_domain", None), "domain"),
        "state": state,
    }


def _output_of(model: BaseEstimator) -> str | None:
    return getattr(model, "_sklearn_output_config", {}).get("transform")


def _encode_parameters(model: Reducer, encode: Encoder) -> dict[str, Any]:
    parameters = {}
    for key, value in model.get_params(deep=False).items():
        if key == "kernel" and isinstance(model, CustomReduction):
            value = None  # the function has done its work once the directions are found
        try:
            parameters[key] = encode(value, f"parameters.{key}")
        except ForeignObjectError as error:
            remedy = _PICKLE.capitalize()
            if key in _STAND_INS:
                remedy = f"Call set_params({_STAND_INS[key]}) first, which leaves the fit as it is"
            elif key == "order":
                remedy = f"Fit with a named order such as order='f', or {_PICKLE}"
            raise ValueError(
                f"This {type(model).__name__} holds your own object as {key} ({error}), and a "
                f"model file holds only numbers and text. {remedy}."
            ) from None
    return parameters


def load(path: StrPath, *, classes: Iterable[type] = ()) -> BaseEstimator:
    """Read a fitted estimator. Nothing in the file is run, and it names nothing to import.

    Parameters
    ----------
    path : str or path
        A file from :func:`save` or ``ordsdr fit --save``, of this release or an earlier one.
    classes : list of type, optional
        Your own estimator classes, if the file holds one of them.

    Returns
    -------
    estimator or Pipeline
        It gives the same output as the one that was saved. It cannot take further rows.

    Raises
    ------
    ValueError
        If the file is damaged, altered, of another kind, or from a newer format.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_iris
    >>> from ordsdr import SDRClassifier, load, save
    >>> X, y = load_iris(return_X_y=True)
    >>> with TemporaryDirectory() as folder:
    ...     save(SDRClassifier().fit(X, y), f"{folder}/iris.npz")
    ...     load(f"{folder}/iris.npz").predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """
    return _load(path, classes, for_command=False)[0]


def load_with_encoding(
    path: StrPath, *, classes: Iterable[type] = ()
) -> tuple[BaseEstimator, dict[str, Any] | None]:
    """Return a model that takes the table's own columns, and the ``encoding`` saved with it."""
    return _load(path, classes, for_command=True)


def _load(
    path: StrPath, classes: Iterable[type], for_command: bool
) -> tuple[BaseEstimator, dict[str, Any] | None]:
    header, arrays = read_archive(path)
    cls = _class_of(header, classes, path)
    try:
        _decode(header, arrays)
        migrate(header)
        model = estimator = _restore(cls, header)
        # Where the command encoded the columns itself, migration says how.
        if pipeline := (for_command and header.get("command_pipeline")) or header.get("pipeline"):
            preparer = Preparer.fitted(build(pipeline["preparation"]))
            _set_output(preparer, pipeline["output"])
            model = Pipeline(list(zip(pipeline["steps"], [preparer, estimator], strict=True)))
        _try_out(model)
        _set_output(estimator, header["output"])
        if not isinstance(header["encoding"], dict | None):
            raise ValueError("an encoding of no known kind")
    except Exception as error:  # A file that is not as it was written can fail in any way.
        raise damaged(path) from error
    return model, header["encoding"]


def _decode(header: Header, arrays: Arrays) -> None:
    """Decode in place the parts of a header that ``save`` encodes."""
    header["parameters"] = {key: decode(own, arrays) for key, own in header["parameters"].items()}
    for key in ("feature_names", "preparation", "domain", "state"):
        header[key] = decode(header.get(key), arrays)
    if pipeline := header.get("pipeline"):
        pipeline["preparation"] = decode(pipeline["preparation"], arrays)


def _set_output(model: Preparer | Reducer, output: str | None) -> None:
    if output not in (None, "default", "pandas", "polars"):
        raise ValueError("an output of no known kind")
    model.set_output(transform=output)


def _class_of(header: Header, classes: Iterable[type], path: StrPath) -> type:
    name = header.get("estimator")
    if not (isinstance(name, str) and name.isidentifier() and len(name) < 200):
        raise damaged(path)
    if header.get("built_in"):
        if name in _ESTIMATORS:
            return getattr(ordsdr, name)
        raise ModelFileError(f"{path} holds a {name}, from a newer ordsdr. Please upgrade ordsdr.")
    for cls in classes:
        if cls.__name__ == name:
            return cls
    raise ModelFileError(
        f"{path} holds a {name}, a method that is not part of ordsdr, and loading never imports "
        f"one. In Python, pass its class: load(path, classes=[{name}])."
    )


def _restore(cls: type, header: Header) -> Reducer:
    model = cls(**build(header["parameters"]))
    model._fit, model.n_features_in_ = build(header["state"]), header["n_features"]
    if not isinstance(model, RankedTransformer):
        preparation = build(header["preparation"])
        model.prepare_ = preparation and Preparer.fitted(preparation)
        model._domain = build(header["domain"])
    if (names := header["feature_names"]) is not None:
        if names.dtype != object or names.shape != (model.n_features_in_,):
            raise ValueError("the names do not match the columns")
        model.feature_names_in_ = names
    return model


def _try_out(model: BaseEstimator) -> None:
    """Use the model once, so that parts that do not belong together fail here and not later."""
    preparer, estimator = split_pipeline(model)
    result = getattr(estimator._fit, "result", estimator._fit)
    mean = result.map.mean if isinstance(result, KernelScores) else result.mean
    own = getattr(estimator, "prepare_", None)
    n_columns = own.n_features_in_ if own else len(mean)
    preparer = preparer or own
    row = np.full((1, preparer.n_features_in_), np.nan) if preparer else mean[None]
    with ignoring(UserWarning):  # the row has no column names
        estimator.summary()
        if isinstance(estimator, RankedTransformer):
            estimator.reorder("eigenvalue")
        scores = np.asarray(model.transform(row))
        output = getattr(model, "predict_proba", None) or getattr(model, "predict", None)
        finite = np.isfinite(scores).all() and (output is None or np.isfinite(output(row)).all())
        if getattr(estimator, "_domain", None) is not None:
            estimator.novelty(row)
        if getattr(result, "intervals", None) is not None:
            estimator.predict_interval(row)
    if not (
        finite
        and scores.shape == (1, estimator.n_components_)
        and len(result.ranking.slicing) == len(result.ranking.projected.counts)
        and getattr(result, "sd", mean).shape == mean.shape
        and n_columns == estimator.n_features_in_
    ):
        raise ValueError("the parts of the model do not agree")
    if isinstance(result, Tuned) and result.rule.scale.shape != result.rule.offset.shape:
        raise ValueError("the rule's outputs do not agree")
