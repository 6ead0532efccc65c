"""Save a fitted estimator to a file of plain numbers and text, and load it again."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

import ordsdr
from ordsdr.estimators.base.ranked import RankedTransformer
from ordsdr.estimators.methods.custom import CustomReduction
from ordsdr.estimators.predictors.tuned import TunedPredictor
from ordsdr.evaluation.held_out import ranking_of
from ordsdr.io.atomic import StrPath
from ordsdr.io.model.archive import Arrays, ModelFileError, damaged, read_archive, write_archive
from ordsdr.io.model.codec import Decoder, Encoder, ForeignObjectError
from ordsdr.io.model.records import ESTIMATORS
from ordsdr.io.model.withholding import disclosures, withhold

__all__ = ["disclosures", "load", "load_with_encoding", "save"]

_COLUMN_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
_PICKLE = "store the model with joblib.dump, whose files run code when they are loaded"
# These steer the fit and play no part after it.
_STAND_INS = {"cv": "cv=5", "random_state": "random_state=0"}


def save(model: Any, path: StrPath, *, encoding: dict[str, Any] | None = None) -> None:
    """Write a fitted estimator to a file that holds neither code nor the training rows.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, or of a method of your own that is built on it.
    path : str or path
        The file, under exactly this name. It is replaced only once the new one is complete.
    encoding : dict, optional
        How ``ordsdr fit`` read the table's columns, in plain JSON types.

    Raises
    ------
    ValueError
        If the model holds an object that is not plain data, such as a callable ``order``.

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
    name = type(model).__name__
    if not isinstance(model, RankedTransformer | TunedPredictor):
        raise ValueError(
            f"save takes one of ordsdr's estimators and then a path, but was given a {name}. "
            f"For a pipeline or a search, save the step itself, or {_PICKLE}."
        )
    check_is_fitted(model)
    encode = Encoder()
    parameters = _encode_parameters(model, encode)
    try:
        for key in vars(model):
            if key.endswith("_") and not key.startswith("_") and key not in _COLUMN_ATTRIBUTES:
                raise ForeignObjectError(key)
        state = encode(withhold(model._fitted()), "state")
    except ForeignObjectError as error:
        raise ValueError(
            f"This {name} holds an object ({error}) that a model file cannot. Fit it again with "
            f"a named order and with text or numbers as classes, or {_PICKLE}."
        ) from None
    header = {
        "written_by": ordsdr.__version__,
        "estimator": name,
        "built_in": name in ESTIMATORS and type(model) is getattr(ordsdr, name),
        "parameters": parameters,
        "n_features": int(model.n_features_in_),
        "feature_names": encode(getattr(model, "feature_names_in_", None), "feature_names"),
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        "encoding": encoding,
        "state": state,
    }
    write_archive(path, header, encode.arrays)


def _encode_parameters(model: Any, encode: Encoder) -> dict[str, Any]:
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


def load(path: StrPath, *, classes: Iterable[type] = ()) -> Any:
    """Read a fitted estimator. Nothing in the file is run, and it names nothing to import.

    Parameters
    ----------
    path : str or path
        A file from :func:`save` or ``ordsdr fit --save``, of this release or an earlier one.
    classes : list of type, optional
        Your own estimator classes, if the file holds one of them.

    Returns
    -------
    estimator
        It gives the same output as the one that was saved. It cannot take further rows.

    Raises
    ------
    ValueError
        If the file is damaged, of another kind, or from a newer format.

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
    return load_with_encoding(path, classes=classes)[0]


def load_with_encoding(
    path: StrPath, *, classes: Iterable[type] = ()
) -> tuple[Any, dict[str, Any] | None]:
    """Return what :func:`load` does, and the ``encoding`` that was saved with it."""
    header, arrays = read_archive(path)
    cls = _class_of(header, classes, path)
    try:
        model = _restore(cls, header, arrays)
        _try_out(model)
        model.set_output(transform=header["output"])
        if header["output"] not in (None, "default", "pandas", "polars") or not isinstance(
            header["encoding"], dict | None
        ):
            raise ValueError("a setting of no known kind")
    except Exception as error:  # A file that is not as it was written can fail in any way.
        raise damaged(path) from error
    return model, header["encoding"]


def _class_of(header: dict[str, Any], classes: Iterable[type], path: StrPath) -> type:
    name = header.get("estimator")
    if not (isinstance(name, str) and name.isidentifier() and len(name) < 200):
        raise damaged(path)
    if header.get("built_in"):
        if name in ESTIMATORS:
            return getattr(ordsdr, name)
        raise ModelFileError(
            f"{path} holds a {name}, from a newer ordsdr. "
            "Upgrade with: pip install --upgrade ordsdr"
        )
    for cls in classes:
        if cls.__name__ == name:
            return cls
    raise ModelFileError(
        f"{path} holds a {name}, a method that is not part of ordsdr, and loading never imports "
        f"one. In Python, pass its class: load(path, classes=[{name}])."
    )


def _restore(cls: type, header: dict[str, Any], arrays: Arrays) -> Any:
    n_features = header["n_features"]
    decode = Decoder(arrays, {"p": n_features})
    model = cls(**{key: decode(value) for key, value in header["parameters"].items()})
    model._fit = decode(header["state"])
    model.n_features_in_ = n_features
    if (names := decode(header["feature_names"])) is not None:
        if names.dtype != object or names.shape != (n_features,):
            raise ValueError("the names do not match the columns")
        model.feature_names_in_ = names
    return model


def _try_out(model: Any) -> None:
    """Use the model once, so that parts that do not belong together fail here and not later."""
    ranking = ranking_of(model)
    row = (model.mean_ if hasattr(model, "mean_") else model._fit.result.map.mean)[None]
    with warnings.catch_warnings(action="ignore"):  # the row has no column names
        model.summary()
        if isinstance(model, RankedTransformer):
            model.reorder("eigenvalue")
        scores = np.asarray(model.transform(row))
        output = getattr(model, "predict_proba" if is_classifier(model) else "predict", None)
        finite = np.isfinite(scores).all() and (output is None or np.isfinite(output(row)).all())
    if not (
        finite
        and scores.shape == (1, model.n_components_)
        and len(ranking.slicing) == len(ranking.projected.counts)
    ):
        raise ValueError("the parts of the model do not agree")
