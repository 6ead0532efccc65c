"""Stabilised sufficient dimension reduction."""

from functools import partial
from typing import Any

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.methods.method import Method
from ordsdr.core.methods.quadratic.precision.choice import PerSlice
from ordsdr.core.methods.quadratic.ssdr import solve_ssdr
from ordsdr.core.pipeline import Settings, SlicedData
from ordsdr.errors import InputError, Setting
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.methods.quadratic.precision import check_precision
from ordsdr.estimators.validation.parameters import check_choice


@with_shared_docs
@with_parameters
class SSDR(MomentReduction):
    """Stabilised SDR (Boonstra, Kim and Young): the subspace that QDA depends on.

    It inverts every slice's covariance, so ``shrinkage="auto"`` also shrinks lightly when rows
    are plentiful but one slice is small or degenerate. A ``precision`` other than ``"auto"`` does
    its own regularising, and ``shrinkage="auto"`` is then 0.

    Parameters
    ----------
    %(shared)s
    variant : {"standard", "paper"}, default="standard"
        ``"paper"`` follows the authors' code, which depends on the order of the rows and on the
        origin of the columns.
    standardize : bool, default=True
        Whether to centre the columns and divide them by their standard deviations (those within
        slices, when shrinking). Without it, shrinkage is towards a multiple of the identity.
    precision : str or covariance estimator, default="auto"
        How each slice's inverse covariance is estimated. ``"auto"`` inverts the covariance after
        shrinkage. The others are ``"sample"``, ``"ridge"``, ``"haff"``, ``"wang"``, ``"bodnar"``,
        ``"mry"``, ``"oas"``, ``"ledoit_wolf"``, or an estimator from :mod:`sklearn.covariance`.
    penalty : float, sequence, dict or None, default=None
        The strength of ``"ridge"`` and ``"mry"``, on the scale of the (standardised) variances:
        one number, one for each of ``labels_``, or a dict by class. None chooses each
        from the training rows.
    penalty_form : {"simple", "qda", "qda_standardized"}, default="simple"
        What ``"mry"`` penalises: the entries of the precision P, or also those of P times the
        slice mean, with that mean as it is or with its entries standardised.
    gamma : float, sequence or dict, default=1.0
        The weight of P itself beside P times the mean in MRY's penalty.

    Attributes
    ----------
    %(attributes)s
    penalty_ : ndarray of shape (n_slices,)
        The penalty of each class or slice, for ``"ridge"`` and ``"mry"``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SSDR
    >>> SSDR(n_components=2).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    >>> SSDR(precision="ridge").fit(*load_wine(return_X_y=True)).penalty_.shape
    (3,)
    """

    variant: str = "standard"
    standardize: bool = True
    precision: Any = "auto"
    penalty: PerSlice | None = None
    penalty_form: str = "simple"
    gamma: PerSlice = 1.0

    def _method(self) -> Method:
        check_choice("variant", self.variant, ("standard", "paper"))
        check_choice("standardize", self.standardize, (True, False))
        precisions = check_precision(self.precision, self.penalty, self.penalty_form, self.gamma)
        plain, paper = self.precision == "auto", self.variant == "paper"
        solve = partial(
            solve_ssdr,
            paper=paper,
            uncentred=paper and not self.standardize,
            precisions=precisions,
            invertible=plain and self.shrinkage == "auto",
        )
        return Method(solve, self.standardize, inverts="slices" if plain else "nothing")

    def _read(self, sample: Sample, settings: Settings) -> SlicedData:
        data = super()._read(sample, settings)
        if data.matrix_free and self.precision != "auto":
            raise InputError(
                Setting("precision", self.precision),
                " needs each slice's whole covariance, which is never "
                "formed for a sparse matrix this large. Use ",
                Setting("precision", "auto"),
                ", or fewer columns.",
            )
        return data

    @property
    def penalty_(self) -> FloatArray:
        """The penalty of each class or slice, as given or as chosen."""
        if "penalty" not in (details := self._fitted().details):
            raise AttributeError("penalty_ needs a fit with precision='ridge' or 'mry'.")
        return details["penalty"]
