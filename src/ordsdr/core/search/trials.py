"""Fit candidates in each fold, and keep what they predict for its held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.heldout.folds import (
    LEAST_SCORED,
    N_FOLDS,
    Folds,
    HeldOutSplit,
    scoring_limit,
    usable_splits,
)
from ordsdr.core.heldout.losses import CVLosses
from ordsdr.core.heldout.scorecard import Scorecard
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.parallel import side_by_side
from ordsdr.core.rules.gaussian import among_all_classes
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.families import fit_candidates
from ordsdr.core.search.response import Response
from ordsdr.core.search.training import Training

# In nats. A trend that is fitted to a drifting response costs far more later than in any fold.
_TREND_PRICE = 6.0


class Prepared(NamedTuple):
    """A fold's rows as numbers, and the user's column behind each of their columns."""

    train: Matrix
    held_out: Matrix
    sources: IntArray


class Preparations(Protocol):
    """The ways to turn the user's ``n_sources`` columns into numbers, numbered like ``names``.

    Those that ``extrapolate`` carry a trend in time on into later rows.
    """

    names: list[str]
    extrapolate: list[bool]
    n_sources: int

    def of_fold(self, which: int, train: IntArray, held_out: IntArray) -> Prepared:
        """Learn from the training rows alone, and prepare them and the held-out rows."""

    def learns_from(self, which: int) -> NDArray[np.bool_]:
        """Flag the rows that a fit may learn from. The others are still held out and scored."""

    def of_all_rows(self, which: int) -> tuple[Matrix, IntArray]:
        """Learn from all the rows; return them prepared, and the source of each column."""

    def covariates(self) -> FloatArray | None:
        """Return the columns that all the rows are adjusted for, if there are any."""


@dataclass(frozen=True)
class Fold:
    """One split under one preparation; ``present`` are the classes that it can learn."""

    training: Training
    held_out: Matrix
    sources: IntArray
    present: IntArray

    def scores(self, models: Sequence[Model]) -> Iterator[FloatArray]:
        """Yield each model's held-out scores; neighbours with the same columns share a product."""
        for _, group in groupby(models, lambda model: id(model.columns)):
            own = [(m, m.directions if m.longer is None else m.longer) for m in group]
            blocks = {id(block): block for _, block in own}
            scores = self.training.scores(
                self.held_out, own[0][0].columns, np.vstack([*blocks.values()])
            )
            ends = np.cumsum([len(block) for block in blocks.values()])
            parts = dict(zip(blocks, np.split(scores, ends[:-1], axis=1), strict=True))
            yield from (parts[id(block)][:, : len(model.directions)] for model, block in own)


@dataclass(frozen=True)
class Entry:
    """A candidate under one preparation: its model in each fold, and how those did.

    ``outputs``, of shape (outputs, held-out rows), are already multiplied by ``scale``. Over those
    rows, ``loss`` totals the ``losses``, and ``reported`` the errors or squared errors. The
    ``complexity_penalty`` is the loss, in nats, that the entry must save to be preferred.
    """

    preparation: int
    candidate: Candidate
    models: Sequence[Model]
    scale: float
    outputs: NDArray[np.float32]
    losses: NDArray[Any]
    loss: float
    reported: float
    complexity_penalty: float


class Trials:
    """The folds, and every candidate that has been tried on them.

    About ``limit`` held-out rows judge the candidates; by default, enough for a clear signal.
    """

    def __init__(
        self,
        folds: Folds,
        response: Response,
        preparations: Preparations,
        priors: FloatArray | None,
        limit: int | None = None,
    ) -> None:
        self._given, self.response, self.preparations = folds, response, preparations
        self._priors = priors
        is_costly = min(folds.sample.X.shape) > constants.COSTLY_FOLDS
        least = constants.COSTLY_FOLDS if is_costly else LEAST_SCORED
        limit = limit or scoring_limit(len(response.codes), least)
        self.limit = min(limit, constants.MOST_OUTPUTS // response.n_outputs)
        folds = replace(folds, splits=folds.splits[-_folds_needed(folds, response, self.limit) :])
        self.splits = usable_splits(folds, self.limit, response.codes)
        y = response.codes if response.numbers is None else response.numbers
        self.card = Scorecard(folds, self.splits, y, priors)
        self.scorer = self.card.scorer
        self.entries: list[Entry] = []
        self._folds: dict[int, list[Fold]] = {}

    def folds(self, preparation: int) -> list[Fold]:
        """Return the folds under one preparation."""
        if preparation not in self._folds:
            is_large = np.prod(self._given.sample.X.shape) > CACHE_NUMBERS
            prepare = partial(self._fold, preparation)
            self._folds[preparation] = side_by_side(prepare, self.splits, is_large)
        return self._folds[preparation]

    def of(self, response: Response) -> "Trials":
        """Return new trials of another response, on the same folds."""
        return Trials(self._given, response, self.preparations, None, self.limit)

    def within(self, split: HeldOutSplit) -> "Trials":
        """Return new trials on folds of one split's training rows alone."""
        folds = replace(self._given, splits=self._given.split(split.train, N_FOLDS - 1))
        return Trials(folds, self.response, self.preparations, self._priors, self.limit)

    def forget_rows(self, but: Sequence[int] = ()) -> None:
        """Free the folds' copies of the rows, except under some preparations."""
        self._folds = {k: self._folds[k] for k in but}

    def _fold(self, preparation: int, split: HeldOutSplit) -> Fold:
        usable = split.train[self.preparations.learns_from(preparation)[split.train]]
        rows, response = self.response.take(usable).thinned(constants.SEARCH_ROWS)
        train, held_out, sources = self.preparations.of_fold(
            preparation, usable[rows], split.held_out
        )
        present = np.unique(self.response.codes[usable])
        return Fold(Training(train, response, sources=sources), held_out, sources, present)

    def run(self, preparation: int, candidates: Sequence[Candidate]) -> bool:
        """Try the candidates that are new to this preparation, and say whether there were any."""
        done = {entry.candidate for entry in self.entries if entry.preparation == preparation}
        if not (candidates := [own for own in dict.fromkeys(candidates) if own not in done]):
            return False
        folds, price = self.folds(preparation), constants.PREPARATION_PRICE * bool(preparation)
        price += _TREND_PRICE * self.preparations.extrapolate[preparation]

        predict = partial(self._predict, candidates=candidates)
        models, parts = zip(*side_by_side(predict, folds, folds[0].training.is_large), strict=True)
        fitted, weights = zip(*models, strict=True), self.scorer.weights
        for run in runs(
            0, len(candidates), constants.MOST_OUTPUTS // (len(folds) * parts[0][0].size)
        ):
            outputs = np.concatenate([part[run] for part in parts], axis=2)
            scored = zip(candidates[run], outputs, *self.scorer(outputs), strict=True)
            self.entries += [
                Entry(
                    preparation,
                    own,
                    next(fitted),
                    scale,
                    np.float32(scale) * output,
                    losses,
                    float(losses @ weights),
                    float(reported @ weights),
                    price + own.complexity_penalty,
                )
                for own, output, scale, losses, reported in scored
            ]
        return True

    def _predict(
        self, fold: Fold, candidates: Sequence[Candidate]
    ) -> tuple[list[Model], NDArray[np.float32]]:
        """Return the models, and their outputs in the shape (models, outputs, rows)."""
        models, response = fit_candidates(fold.training, candidates), self.response
        outputs = np.empty(
            (len(models), fold.training.response.n_outputs, len(fold.held_out)), np.float32
        )
        with np.errstate(over="ignore"):
            for model, scores, output in zip(models, fold.scores(models), outputs, strict=True):
                values = model.rule(scores).T
                # Single precision keeps the classes' gaps only once their common part is gone.
                output[:] = values - values.max(axis=0) if response.is_classes else values
        outputs.clip(-1e15, 1e15, out=outputs)
        if response.is_classes and len(fold.present) < response.n_slices:
            outputs = among_all_classes(outputs, fold.present, response.n_slices)
        return models, outputs

    def ranked(self, preparation: int | None = None) -> list[Entry]:
        """List the entries, or those of one preparation, from the lowest cost up."""
        entries = [own for own in self.entries if preparation in (None, own.preparation)]
        order = self.costs(entries).round(3).argsort(kind="stable") if entries else ()
        return [entries[k] for k in order]

    def costs(self, entries: Sequence[Entry], weights: FloatArray | None = None) -> FloatArray:
        """Return each one's loss in nats, on held-out rows of any ``weights``, plus its penalty."""
        losses = [own.loss if weights is None else own.losses @ weights for own in entries]
        return self.nats(entries) * np.array(losses) + [own.complexity_penalty for own in entries]

    def table(
        self, entries: Sequence[Entry], weights: FloatArray | None = None
    ) -> CVLosses[Entry | None]:
        """Return the losses in nats; the first row, None, is that of ignoring the columns."""
        weights = self.scorer.weights if weights is None else weights
        losses = np.vstack([self.scorer.chance.losses, *(entry.losses for entry in entries)])
        table: CVLosses[Entry | None] = CVLosses(self.nats(entries) * weights, self.card.units)
        table.add([None, *entries], losses, [0.0, *(own.complexity_penalty for own in entries)])
        return table

    def nats(self, entries: Sequence[Entry]) -> float:
        """Return the factor from loss to nats of independent rows, as the best entry shows it."""
        best = min(entries, key=lambda own: own.loss)
        factor = self.scorer.nats(best.loss / self.scorer.weights.sum())
        if self.card.times is None:
            return factor
        return factor / self.card.serial_effect(self.card.predictions(best.outputs))


def _folds_needed(folds: Folds, response: Response, limit: int) -> int:
    """Return how many folds hold out ``limit`` rows, and a tenth of a fair share a class.

    Groups and periods differ more than rows do, so all of their folds are needed.
    """
    if folds.groups is not None or folds.times is not None:
        return len(folds.splits)
    n = len(response.codes)
    if response.is_classes and response.n_slices <= constants.MOST_CURVED_CLASSES:
        limit = max(
            limit, n * (limit // 10 // response.n_slices) // np.bincount(response.codes).min()
        )
    held = np.cumsum([len(held_out) for _, held_out in folds.splits[::-1]])
    return int(held.searchsorted(limit)) + 1
