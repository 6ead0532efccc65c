"""The columns that a tuned fit selects: which they are, how many it takes, and how surely."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from ordsdr.core.search.constants import SEARCH_ROWS
from ordsdr.core.search.training import Training
from ordsdr.core.selection.holdout import usable_splits
from ordsdr.errors import InputError, held_warnings
from ordsdr.estimators.validation.columns import check_columns, naming_columns
from ordsdr.estimators.validation.parameters import invalid, is_count
from ordsdr.progress import progress_bar


class SelectionMixin:
    """What ``TunedFit`` says about its choice of columns."""

    def get_support(self: Any, indices: bool = False) -> NDArray[Any]:
        """Say which columns of X the directions use, as a mask or as ``indices``."""
        used: NDArray[Any] = np.count_nonzero(self.components_, axis=0) > 0
        if self.prepare_ is not None:
            used = np.bincount(self.prepare_.sources_, used, self.n_features_in_) > 0
        return np.flatnonzero(used) if indices else used

    @property
    def feature_curve_(self: Any) -> pd.DataFrame:
        """The held-out losses of the best candidate with each number of columns.

        All rank the columns as the ``chosen`` one does, anew in each fold.
        """
        results = self.cv_results_
        if "screened_by" not in results:
            raise AttributeError("This model was saved without its screens. Fit it again.")
        chosen = results[results["chosen"]].iloc[0]
        ranking = "mean" if chosen["screened_by"] == "none" else chosen["screened_by"]
        alike = results["screened_by"].isin([ranking, "none"])
        alike &= results["preparation"] == chosen["preparation"]
        ordered = results[alike].sort_values(
            ["screening", "chosen", "cost"], ascending=[True, False, True]
        )
        best = ordered.drop_duplicates("screening").rename(columns={"screening": "n_features"})
        kept = ["n_features", "error", "log_loss", "r2", "mse", "chosen"]
        return best.filter(kept).reset_index(drop=True)

    def stability(
        self: Any,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        n_resamples: int = 50,
    ) -> pd.Series:
        """Say how often each column is selected from a random half of the rows.

        Each half is prepared and screened anew, with the settings and the number of columns that
        the fit chose, as in stability selection (Meinshausen and Bühlmann, 2010). Halves keep the
        shares of the classes, and are the same at every call and in any order of the rows.

        Parameters
        ----------
        X, y, sample_weight, groups : array-like
            As given to ``fit``. The rows of a group stay together.
        n_resamples : int, default=50
            The number of halves.

        Returns
        -------
        Series
            From 0 to 1, for each column of X in turn.
        """
        results = self.cv_results_
        if "screened_by" not in results:
            raise InputError("This model was saved without its screens. Fit it again.")
        if not is_count(n_resamples):
            raise invalid("n_resamples", n_resamples, "a positive integer")
        screens = results.loc[results["weight"] > 0, ["screened_by", "screening"]].to_numpy()
        twin = clone(self).set_params(cv=2, prepare=self.prepare_ and clone(self.prepare_))
        with held_warnings(), naming_columns(twin):  # the fit has given the warnings
            folds, targets, preparations = twin._read(
                X, y, sample_weight, groups, (n_resamples + 1) // 2
            )
        check_columns(
            self, X if hasattr(X, "columns") else np.empty((0, twin.n_features_in_)), reset=False
        )
        response, counts = targets.response(folds), np.zeros(self.n_features_in_)
        halves = usable_splits(folds, len(response.codes), response.codes)[:n_resamples]
        with progress_bar("Resampling") as progress:
            for done, half in enumerate(halves, 1):
                rows, own = response.take(half.train).thinned(SEARCH_ROWS)
                try:
                    prepared = preparations.of_fold(0, half.train[rows], half.held_out[:1])
                except InputError:  # so few rows leave no column, and select none
                    continue
                training = Training(prepared.train, own)
                picked = [
                    training.varying if by == "none" else training.ranked(by)[:count]
                    for by, count in screens
                ]
                counts[np.unique(prepared.sources[np.concatenate(picked)])] += 1
                progress(done / len(halves))
        return pd.Series(
            counts / len(halves), getattr(self, "feature_names_in_", None), name="stability"
        )
