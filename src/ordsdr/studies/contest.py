"""The papers' methods, set up as their authors' code runs them, and judged on the same rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from ordsdr.core.coordinates.sliced_data import SlicedData, read_rows
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.linalg.eigen import subspace_distance
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.core.pipeline import Settings, reduce
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.estimators.methods.classical import DR, SAVE, SIR, SIR2, OrderedPCA
from ordsdr.estimators.methods.ssdr import SSDR
from ordsdr.studies.population import Rule

Methods: TypeAlias = Mapping[str, Any] | Any
Orders: TypeAlias = Mapping[str, Order] | Sequence[Order] | Order

NONE = "none"
"""The method and the order of results that use all the columns, and the order of other models."""

PAPER_ORDERS = {"eigenvalue": "eigenvalue", "criterion": "welch"}
"""The paper defines T and F with a pooled variance; its code computes Welch's forms."""

# MRY's form, penalty and gamma in the companion paper; classes are in order of first appearance.
_MRY: dict[str, tuple[str, list[float], Any]] = {
    "config1": ("simple", [1.45, 0.5], 1.0),
    "config2": ("qda", [0.1, 0.06, 0.39], 1.0),
    "config3": ("simple", [0.03, 0.03, 0.13], 1.0),
    "config4": ("qda", [1, 0.01], 1.4),
    "ssdr_breast_cancer": ("qda_standardized", [3.5, 0.15], [2.28, 4.9]),
    "ssdr_divorce": ("qda", [1.5, 1.5], [0.55, 3.04]),
    "ssdr_penguins": ("qda_standardized", [0.4, 0.01, 0.008], 1.0),
}
_CLASSICAL: dict[str, Any] = {"shrinkage": 0, "order": "eigenvalue"}

Score: TypeAlias = tuple[str, str, int, float]
"""Method, order, number of directions, and the error or distance."""


@dataclass(frozen=True)
class Contender:
    """One method in one order, fitted: as ranked directions, or as a model that must be asked."""

    method: str
    order: str
    directions: FloatArray | None = None
    model: BaseEstimator = None


class Contest:
    """The methods and orders of a study.

    Parameters
    ----------
    methods : estimator, or dict of estimators by name
        Never fitted themselves.
    orders : order, sequence or dict of orders by name, or None
        Applied to each method that has ``reorder``. None leaves each method its own.
    lenient : bool
        Whether a method that refuses the rows is left out of that one fit, or stops the study.
    """

    def __init__(self, methods: Methods, orders: Orders | None, lenient: bool = False) -> None:
        self.methods = _by_name(methods)
        self.orders = None if orders is None else _by_name(orders)
        self.lenient = lenient
        for name, method in self.methods.items():
            if name == NONE or isinstance(method, type) or not hasattr(method, "fit"):
                raise ValueError(
                    f"Method {name!r} is {method!r}. Give an estimator such as SAVE(), under any "
                    f"name but {NONE!r}."
                )
        for order in (self.orders or {}).values():
            criterion_for(order)
        self._settings: dict[str, Settings] = {
            name: method._settings()
            for name, method in self.methods.items()
            if _works_from_moments(method)
        }

    def fit(self, sample: Sample, largest: int) -> Iterator[Contender]:
        """Fit every method to a sample, for at least ``largest`` directions where it has them."""
        shared: dict[tuple[int, bool], SlicedData] = {}
        for name, method in self.methods.items():
            try:
                if name not in self._settings:
                    yield from self._fit_model(name, sample, largest)
                    continue
                settings = self._settings[name]
                key = (0, False)
                if sample.labels is None:
                    key = (settings.slices.count, settings.slices.adapt)
                if key not in shared:
                    shared[key] = read_rows(sample, settings.slices)
                reduction = reduce(shared[key], settings)
            except ValueError:
                if self.lenient:
                    continue
                raise
            for label, order in self._orders_for(method).items():
                ranked = reduction if order == settings.order else reduction.reordered(order)
                yield Contender(name, label, ranked.directions[:largest])

    def _orders_for(self, method: Any) -> dict[str, Order]:
        return self.orders or _by_name(method.order)

    def _fit_model(self, name: str, sample: Sample, largest: int) -> Iterator[Contender]:
        model = clone(self.methods[name])
        # Methods that are fitted for one dimension at a time would otherwise search for it.
        if getattr(model, "n_components", None) == "auto" and not hasattr(model, "predict"):
            model.set_params(n_components=largest)
        model.fit(sample.X, sample.y)
        if not hasattr(model, "reorder"):
            yield Contender(name, NONE, model=model)
            return
        for label, order in self._orders_for(model).items():
            yield Contender(name, label, model=model.reorder(order))


def class_sample(X: FloatArray, codes: NDArray[Any]) -> Sample:
    """Wrap rows whose classes are coded from 0, each of which occurs."""
    return Sample(X, codes, np.arange(codes.max() + 1))


def _works_from_moments(method: Any) -> bool:
    """Say whether fitting is no more than reading the moments and reducing them."""
    shares = type(method) in (SIR, SAVE, SIR2, DR, SSDR, OrderedPCA)
    return shares and method.slice_edges is None and method.response == "auto"


def _by_name(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        named = dict(given)
    else:
        items = list(given) if isinstance(given, list | tuple) else [given]
        named = {_name(item): item for item in items}
        if len(named) < len(items):
            raise ValueError(f"Two of {given!r} have the same name. Give a dict that names each.")
    if not named:
        raise ValueError("Give at least one method and one order, or None for the default.")
    return named


def _name(item: Any) -> str:
    return item if isinstance(item, str) else getattr(item, "__name__", type(item).__name__)


def paper_methods(*names: str) -> dict[str, Any]:
    """Return the ordering paper's methods, unscaled and unshrunk, by its names for them.

    Parameters
    ----------
    *names : {"PCA", "SAVE", "SIR-II", "DR", "SSDR"}
        By default those of its simulations, which are all but DR.

    Returns
    -------
    dict
        New estimators, in eigenvalue order.

    Examples
    --------
    >>> from ordsdr.studies import paper_methods
    >>> list(paper_methods())
    ['PCA', 'SAVE', 'SIR-II', 'SSDR']
    """
    methods = {
        "PCA": OrderedPCA(covariance="within", **_CLASSICAL),
        "SAVE": SAVE(**_CLASSICAL),
        "SIR-II": SIR2(variant="paper", **_CLASSICAL),
        "DR": DR(**_CLASSICAL),
        "SSDR": _paper_ssdr(),
    }
    if unknown := set(names) - set(methods):
        raise ValueError(f"The paper has no method {min(unknown)!r}. Use {list(methods)}.")
    return {name: methods[name] for name in names or ("PCA", "SAVE", "SIR-II", "SSDR")}


def contest_for(
    study: str, methods: Methods | None, orders: Orders | None, usual: Methods
) -> Contest:
    """Fill in the methods and orders that the papers use, where none are given."""
    if methods is not None:
        return Contest(methods, orders)
    if study in _MRY:
        # Haff's estimator does not exist at the smallest size.
        return Contest(_companion_methods(study), orders, lenient=True)
    return Contest(usual, PAPER_ORDERS if orders is None else orders)


def _companion_methods(study: str) -> dict[str, Any]:
    """Return SSDR with each precision estimator that the companion paper compares."""
    form, penalty, gamma = _MRY[study]
    methods = {name: _paper_ssdr(precision=name) for name in ("sample", "haff", "wang", "bodnar")}
    mry = _paper_ssdr(precision="mry", penalty=penalty, penalty_form=form, gamma=gamma)
    return methods | {"mry": mry}


def _paper_ssdr(**precision: Any) -> SSDR:
    return SSDR(variant="paper", standardize=False, **_CLASSICAL, **precision)


class NormalRule:
    """Textbook LDA or QDA, with unbiased covariances and the training shares as priors."""

    def __init__(self, scores: FloatArray, codes: IntArray, rule: Rule) -> None:
        moments = slice_moments(scores, codes, int(codes.max()) + 1)
        counts, n = moments.counts, moments.size
        if rule == "lda":
            covariances = moments.within[None] * (n / (n - len(counts)))
        else:
            factors = counts / np.maximum(counts - 1, 1)
            covariances = np.asarray(moments.covariances) * factors[:, None, None]
        degrees = n - len(counts) if rule == "lda" else counts.min() - 1
        lower = _leading_factors(covariances, int(min(degrees, scores.shape[1])))
        self.dimension = lower.shape[1]
        """How many leading scores the rule can use: those whose covariances have an inverse."""
        self._log_priors = np.log(moments.shares)[:, None]
        roots = np.tril(np.linalg.inv(lower))
        self._rule = GaussianRule(moments.means[:, : self.dimension], roots)

    def log_posteriors(self, scores: FloatArray, dimensions: Sequence[int]) -> FloatArray:
        """Return shape (dimensions, classes, rows), up to a constant a row."""
        logs = self._rule.nested(scores[:, : self.dimension], dimensions)
        logs += self._log_priors
        return logs

    def errors(self, scores: FloatArray, codes: IntArray, dimensions: Sequence[int]) -> FloatArray:
        """Return the share of rows misclassified, for each number of leading scores."""
        logs = self.log_posteriors(scores, dimensions)
        best, wrong = logs[:, 0], np.broadcast_to(codes != 0, logs[:, 0].shape)
        for h in range(1, logs.shape[1]):  # several times faster than argmax down a short axis
            wins = logs[:, h] > best
            wrong = (wins & (codes != h)) | (wrong & ~wins)
            best = np.maximum(best, logs[:, h])
        return np.count_nonzero(wrong, axis=1) / len(codes)


def _leading_factors(covariances: FloatArray, most: int) -> FloatArray:
    """Return the Cholesky factors of the largest leading blocks that all have one."""
    for d in range(most, 0, -1):
        try:
            return np.asarray(np.linalg.cholesky(covariances[:, :d, :d]))
        except np.linalg.LinAlgError:
            continue
    return covariances[:, :0, :0]


def error_rates(
    contest: Contest,
    train: Sample,
    X: FloatArray,
    codes: IntArray,
    dimensions: Sequence[int],
    rule: Rule,
) -> Iterator[Score]:
    """Fit to ``train``; score each method, and the rule on all columns, on ``X`` and ``codes``.

    A method that reaches none of the dimensions is scored on all that it has. A dimension where
    the rule is not defined, for want of rows, is left out.
    """

    def scored(
        entry: Contender, fit: FloatArray, test: FloatArray, ds: Sequence[int]
    ) -> list[Score]:
        classifier = NormalRule(fit, train.y, rule)
        ds = [d for d in ds if d <= fit.shape[1]] or [fit.shape[1]]
        ds = [d for d in ds if d <= classifier.dimension]
        errors = classifier.errors(test, codes, ds).tolist() if ds else []
        return [(entry.method, entry.order, *pair) for pair in zip(ds, errors, strict=True)]

    largest = max(dimensions)
    entries = list(contest.fit(train, largest))
    linear = [entry for entry in entries if entry.directions is not None]
    if linear:
        blocks = [entry.directions for entry in entries if entry.directions is not None]
        directions, cuts = np.vstack(blocks), np.cumsum([len(block) for block in blocks[:-1]])
        fits, tests = (np.split(directions @ rows.T, cuts.astype(int)) for rows in (train.X, X))
        for entry, fit, test in zip(linear, fits, tests, strict=True):
            yield from scored(entry, fit.T, test.T, dimensions) if len(fit) else ()
    for entry in entries:
        if hasattr(entry.model, "predict"):
            error = float(np.mean(entry.model.predict(X) != codes))
            yield entry.method, entry.order, X.shape[1], error
        elif entry.model is not None:
            fit, test = (np.asarray(entry.model.transform(r))[:, :largest] for r in (train.X, X))
            yield from scored(entry, fit, test, dimensions)
    yield from scored(Contender(NONE, NONE), train.X, X, [X.shape[1]])


def distances(contest: Contest, train: Sample, truth: FloatArray) -> Iterator[Score]:
    """Fit to ``train``, and measure how far each method's leading directions are from ``truth``."""
    for entry in contest.fit(train, len(truth)):
        directions = getattr(entry.model, "components_", entry.directions)
        if directions is None or np.shape(directions)[1] != truth.shape[1]:
            raise ValueError(
                f"Method {entry.method!r} has no components_ over the {truth.shape[1]} columns, "
                "so no distance from the true directions. Use a linear method, or a class study."
            )
        distance = subspace_distance(directions[: len(truth)], truth)
        yield entry.method, entry.order, len(truth), distance
