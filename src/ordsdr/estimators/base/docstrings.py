"""Parameter and attribute descriptions that the estimators share."""

from collections.abc import Callable
from inspect import cleandoc
from typing import TypeVar

T = TypeVar("T", bound=Callable[..., object])

_TEXTS = {
    "n_components": """
        n_components : int, "auto" or None, default=None
            How many directions to keep. None keeps all; ``"auto"`` chooses on held-out folds.
    """,
    "subspace": """
        n_components : int, "auto" or None, default="auto"
            The dimension of the subspace; None is the largest possible. A larger one is a new fit,
            and need not contain a smaller one. ``order`` ranks the directions inside it.
    """,
    "partial": """
        by : str, int or list of these, optional
            The column of X that holds the groups, by name or position; in a frame it may be text.
            With several columns, such as a one-hot set, each combination is a group. These columns
            get weight 0. y is sliced inside each group, into 5 slices under ``n_slices="auto"``.
        pooled : bool, default=True
            Whether to whiten by the covariance pooled over the groups. False whitens each group by
            its own, as R's dr does by default; the result then depends on the columns' units.
    """,
    "order": """
        order : str or callable, default="auto"
            The ranking: ``"auto"``, ``"t"``, ``"f"``, ``"welch"``, ``"bayes_error"``,
            ``"eigenvalue"``, or a function of :class:`ProjectedMoments` that is larger for better
            directions. ``"auto"`` ranks by F, but keeps directions that differ only in spread.
    """,
    "slicing": """
        n_slices : int or "auto", default="auto"
            Slices of a continuous response. ``"auto"`` is 5, or 10 for SIR and its close kin, but
            leaves each at least 10 rows. Classes always get one slice each. For two responses
            the slices are joint cells, 3 x 3 by default or one count each as a tuple; from three,
            or with ``"marginal"``, each is sliced on its own and the kernels are averaged.
        slice_edges : array-like, optional
            Increasing values of y to cut at, in place of ``n_slices``. An edge belongs to the
            slice below it.
        response : {"auto", "categorical", "continuous"}, default="auto"
            ``"auto"`` reads text, booleans and categoricals as classes, and fractions as
            continuous. Whole numbers are classes if there are at most five, or if they have rows
            enough for a slice each and do not thin out as counts and ratings do.
        weighting : {"relative", "counts"}, default="relative"
            How ``sample_weight`` is read. The scale of relative weights does not matter; counts
            stand for repeated rows.
    """,
    "shrinkage": """
        shrinkage : float or "auto", default="auto"
            How far to move the slice covariances towards their pooled diagonal, from 0 (the
            classical estimate) to 1. ``"auto"`` is 0 with at least 10 rows a column, and is
            otherwise estimated from the data.
    """,
    "ridge": """
        ridge : float, default=0
            If positive, this is added to the diagonal of every covariance in place of shrinkage. It
            is in the squared units of the columns, so scale them first.
    """,
    "tuned": """
        max_features : int, "auto" or None, default=None
            The most columns to use, chosen inside the folds. ``"auto"`` takes the shortest list
            that does about as well as the best; with more columns than rows, about 30 unless
            held-out rows clearly favour another length. Of a list of counts, a fifth are reference
            genes that give the library size.
        splines : "auto" or bool, default="auto"
            Whether each numeric column enters a direction through a curve of its own. ``"auto"``
            bends them only where held-out rows clearly gain. False keeps the directions straight.
        prepare : "auto", Preparer or None, default="auto"
            ``"auto"`` prepares the table, normalises counts, and chooses on held-out rows whether
            to make skewed columns normal or draw outliers in. A :class:`Preparer` can fix those
            choices, and None takes X as it is.
        adjust : list of columns or None, default=None
            Covariates, text or numeric, whose effect is removed from the other columns.
        baseline : list of columns or None, default=None
            Columns that are always in the model, such as clinical ones: never screened, penalised
            or normalised as counts. The model is then linear, and the summary says what the other
            columns add. ``max_features`` counts only those others.
        time : str, int or None, default="auto"
            The column that orders the rows in time; each period is then predicted from earlier
            ones. ``"auto"`` takes a column of dates along which y is a series, if there is one.
        weighting : {"relative", "counts"}, default="relative"
            Whether ``sample_weight`` is on any scale, or counts repeated rows.
        cv : int, splitter or iterable of (train, test), default=5
            A number gives folds that do not depend on the order of the rows or columns.
        n_jobs : int or None, default=None
            The number of threads. None is every core, or this fit's share of them inside another
            parallel job. The result does not depend on it.
    """,
    "tuned_attributes": """
        components_ : ndarray of shape (n_components, n_prepared)
            The directions, best first, on the columns of ``prepare_``, which end with any ramps
            that the curves are made of. Columns that were screened out have weight 0.
        prepare_ : Preparer or None
            What turns a table into those columns.
        feature_importances_ : ndarray of shape (n_features,)
            Each column's share of the rise in held-out loss when one is shuffled.
        has_signal_ : bool
            Whether any candidate clearly beat ignoring X on held-out rows.
        best_params_, cv_results_ : dict and DataFrame
            The chosen settings, and every candidate with its held-out losses.
        feature_curve_ : DataFrame
            Those losses by the number of columns.
    """,
    "attributes": """
        components_ : ndarray of shape (n_components, n_features)
            The kept directions, best first, in the columns' own units. In each, the column with
            the largest weight (coefficient times standard deviation) counts positively.
        directions_ : ndarray of shape (n_candidates, n_features)
            Every candidate, best first.
        scores_, eigenvalues_, eigen_rank_ : ndarray of shape (n_candidates,)
            The criterion, the eigenvalue and the place in eigenvalue order (from 1) of each.
            Under ``order="auto"`` it is F, with its denominator shrunk as the fit is.
        n_components_ : int
            The number of directions kept.
        mean_, scale_ : ndarray of shape (n_features,)
            The columns' means and standard deviations.
        shrinkage_ : float
            The intensity that was used.
    """,
}
_TEXTS["shared"] = "".join(
    _TEXTS[name].rstrip() for name in ("n_components", "order", "slicing", "shrinkage")
)


def with_shared_docs(documented: T) -> T:
    """Replace each ``%(name)s`` line of a docstring with the shared description."""
    if documented.__doc__:
        text = cleandoc(documented.__doc__)
        for name, description in _TEXTS.items():
            text = text.replace(f"%({name})s", cleandoc(description))
        documented.__doc__ = text
    return documented
