"""Fit the candidates that a search chose, and give them one set of ranked directions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.moments.projection import ProjectedMoments, project_rows, score_moments
from ordsdr.core.ordering.reduction import Ranking, Reduction, arranged, unranked
from ordsdr.core.rules.ensemble import Term
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate
from ordsdr.core.search.directions import Weighted, merge_lines, shared_directions, widen
from ordsdr.core.search.fits import fit_candidates
from ordsdr.core.search.space import SearchSpace
from ordsdr.core.search.targets import Targets
from ordsdr.core.search.training import Training
from ordsdr.core.selection.folds import make_folds
from ordsdr.errors import InputError, Setting

# These rules see the rows only through each slice's mean and covariance.
_RULES_OF_MOMENTS = ("line", "normal")


@dataclass(frozen=True)
class Recipe:
    """The chosen candidates, each with the factor on its outputs, and what the user asked for."""

    candidates: Sequence[Candidate]
    weights: Sequence[float]
    space: SearchSpace

    def fit(
        self, rows: Training, targets: Targets, stand_in: Training | None = None
    ) -> tuple[Reduction, Sequence[Term]]:
        """Return the directions, best first, and the rules as terms of their scores.

        If ``rows`` are a sample of a larger table, ``stand_in`` has that table's moments.
        """
        whole, space = stand_in or rows, self.space
        rows.mean = whole.mean  # every model measures its scores from this one point
        members = self._members(rows, whole)
        (first, weight), weighting = members[0], targets.sample.weighting
        least = space.n_components if isinstance(space.n_components, int) else 1
        if space.names_a_method and first.ranking is not None:
            components = widen(first, len(rows.sd))
            ranking = replace(first.ranking, slicing=targets.slicing, weighting=weighting)
            terms = [Term(np.eye(len(components)), first.rule, weight)]
        else:
            least, support = self._room(members, rows, least)
            components, relevance, terms = shared_directions(
                merge_lines(members, rows), rows, least, support
            )
            projected = _along(components, relevance, rows)
            if stand_in:  # which has no fourth moments, so spreads are judged on the sample
                exact = _along(components, relevance, stand_in)
                projected = replace(exact, spread_ratio=projected.spread_ratio)
            ranking = unranked(projected, targets.slicing, weighting)
            components, ranking, terms = self._arranged(components, whole.sd, ranking, terms)
        if (found := min(len(components), len(rows.varying))) < least:
            raise InputError(
                Setting("n_components", least),
                f" is more than the {found} directions that these columns and settings "
                "give. Use a smaller number, or 'auto'.",
            )
        return Reduction(components, ranking, whole.mean, whole.sd, 0.0), terms

    def refit(self, sample: Sample) -> Reduction:
        """Find the directions of other prepared rows, with no new search."""
        targets, folds = Targets.of([sample]), make_folds(sample)  # which merges and sorts them
        return self.fit(Training(folds.sample.X, targets.response(folds), final=True), targets)[0]

    def _members(self, rows: Training, whole: Training) -> Weighted:
        """Fit to ``whole`` the candidates that need only moments, and the others to ``rows``."""
        exact = [own for own in self.candidates if own.rule in _RULES_OF_MOMENTS]
        curved = [own for own in self.candidates if own.rule not in _RULES_OF_MOMENTS]
        fitted = fit_candidates(whole, exact) + fit_candidates(rows, curved)
        models = dict(zip(exact + curved, fitted, strict=True))
        return [(models[own], w) for own, w in zip(self.candidates, self.weights, strict=True)]

    def _room(self, members: Weighted, rows: Training, least: int) -> tuple[int, IntArray]:
        """Return the fewest directions to give, and the columns that any extra ones may use."""
        ranked, every = rows.ranked("mean"), np.arange(len(rows.sd))
        is_used = np.isin(ranked, np.concatenate([every[model.columns] for model, _ in members]))
        room = is_used.sum() if self.space.max_features else constants.MOST_CURVED_COLUMNS
        if self.space.n_components is None:
            least = min(room, len(ranked), len(rows.X) - 1)
        return least, np.r_[ranked[is_used], ranked[~is_used]][: max(room, least)]

    def _arranged(
        self, components: FloatArray, sd: FloatArray, ranking: Ranking, terms: list[Term]
    ) -> tuple[FloatArray, Ranking, list[Term]]:
        """Sign and order the directions, and let the terms follow."""
        ordered = components.copy()
        ranking = arranged(ordered, sd, ranking, self.space.order)
        places = ranking.eigen_rank - 1
        signs = np.sign(np.vecdot(ordered, components[places]))[:, None]
        return ordered, ranking, [replace(own, inputs=own.inputs[places] * signs) for own in terms]


def _along(components: FloatArray, relevance: FloatArray, rows: Training) -> ProjectedMoments:
    """Return the slices' moments along the directions."""
    response, scores = rows.response, project_rows(rows.X, rows.mean, components)
    return score_moments(
        scores, response.codes, response.n_slices, response.counts, relevance, len(rows.varying)
    )
