"""Fit the candidates that a search chose, and give them one set of ranked directions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.ramps import Ramps
from ordsdr.core.data.sample import Sample
from ordsdr.core.heldout.folds import make_folds
from ordsdr.core.linalg.eigen import decompose, decompose_factor
from ordsdr.core.moments.projection import ProjectedMoments, project_rows, score_moments
from ordsdr.core.ordering.reduction import Ranking, Reduction, arranged, unranked
from ordsdr.core.rules.affine import Affine
from ordsdr.core.rules.centres import evenly_spaced
from ordsdr.core.rules.ensemble import Term
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.families import fit_candidates
from ordsdr.core.search.response import Targets
from ordsdr.core.search.space import SearchSpace
from ordsdr.core.search.training import Training
from ordsdr.errors import InputError, Setting

Weighted = Sequence[tuple[Model, float]]

# These rules see the rows only through each slice's mean and covariance.
_RULES_OF_MOMENTS = ("line", "lda", "blend", "qda")


def merge_lines(members: Weighted, training: Training) -> Weighted:
    """Add the models whose scores are their outputs into one."""
    lines, others = [], []
    for model, weight in members:
        if isinstance(model.rule, Affine) and model.rule.coefficients is None:
            lines.append(
                (weight * model.widened(len(training.mean)), weight * model.rule.intercept)
            )
        else:
            others.append((model, weight))
    if not lines:
        return others
    slopes, intercept = (np.sum(parts, axis=0) for parts in zip(*lines, strict=True))
    if training.response.is_classes:  # only the differences between classes matter
        slopes = slopes - slopes.mean(axis=0)
    columns = np.flatnonzero(slopes.any(axis=0)) if slopes.any() else training.varying[:1]
    return [(Model(columns, slopes[:, columns], Affine(intercept)), 1.0), *others]


def shared_directions(
    members: Weighted, training: Training, least: int, support: IntArray
) -> tuple[FloatArray, FloatArray, list[Term]]:
    """Return at least ``least`` directions with uncorrelated scores, their relevance, and terms.

    The models' span is rotated to put first what their outputs change with linearly. Further
    directions use the columns in ``support``. The first adds their correlations with the response,
    which is the most cautious estimate and so a hedge; the rest are principal axes of what is left.
    """
    X, _, response = training.thinned(constants.FINAL_ROWS)
    roots = np.sqrt(response.shares)[:, None]
    own = [training.scores(X, model.columns, model.directions) for model, _ in members]
    blocks = [model.widened(len(training.mean)) for model, _ in members]
    basis, inputs = _whitened_span(blocks, X, roots, training)
    if len(basis) < least:
        leading = decompose_factor(training.correlations[:, support]).vectors[:1]
        hedge = np.zeros((1, len(training.mean)))
        hedge[: len(leading), support] = leading * training.factors[support]
        basis, (*inputs, _) = _whitened_span([*blocks, hedge], X, roots, training)
    scores = training.scores(X, slice(None), basis) * roots

    relevance = decompose(_relevance(members, own, inputs, scores / roots, training))
    directions = relevance.vectors @ basis
    terms = [
        Term(relevance.vectors @ part, model.rule, float(weight))
        for part, (model, weight) in zip(inputs, members, strict=True)
    ]
    values = np.maximum(relevance.values, 0) / max(relevance.values.sum(), 1e-300)
    if (missing := least - len(directions)) <= 0:
        return directions, values, terms
    columns = (np.asarray(training.scores(X, support, np.diag(training.factors[support])))) * roots
    shared = relevance.vectors @ scores.T @ columns
    taken = decompose_factor(directions[:, support] * training.sd[support]).vectors
    rest = decompose(columns.T @ columns - shared.T @ shared - 1e-8 * taken.T @ taken).head(missing)
    more = -rest.vectors @ shared.T @ directions
    more[:, support] += rest.vectors * training.factors[support]
    more /= np.sqrt(np.where(rest.values > 1e-7, rest.values, 1.0))[:, None]
    terms = [replace(term, inputs=np.pad(term.inputs, ((0, len(more)), (0, 0)))) for term in terms]
    return np.vstack([directions, more]), np.append(values, np.zeros(len(more))), terms


def _whitened_span(
    blocks: Sequence[FloatArray], X: Matrix, roots: FloatArray, training: Training
) -> tuple[FloatArray, list[FloatArray]]:
    """Return a basis of the directions with uncorrelated scores, and each block in that basis.

    Scores get a variance of 1, except where the rows hardly vary: new rows may vary there, and
    their scores would be huge.
    """
    used = np.flatnonzero(np.any([block.any(axis=0) for block in blocks], axis=0))
    parts = [block[:, used] * training.sd[used] for block in blocks]
    if not len(used):
        return np.empty((0, len(training.sd))), [np.empty((0, len(part))) for part in parts]
    span = decompose_factor(np.vstack([part / (np.linalg.norm(part) or 1.0) for part in parts]))
    axes = span.vectors[span.values > 1e-22 * span.values[0]]
    scores = training.scores(X, used, axes * training.factors[used]) * roots
    spectrum = decompose(scores.T @ scores)
    spectrum = spectrum.head(int((spectrum.values > 1e-13 * spectrum.values[0]).sum()))
    sds = np.sqrt(np.maximum(spectrum.values, 1e-5 * spectrum.values[0]))[:, None]
    axes = spectrum.vectors @ axes
    basis = np.zeros((len(axes), len(training.sd)))
    basis[:, used] = axes / sds * training.factors[used]
    return basis, [sds * axes @ part.T for part in parts]


def _relevance(
    members: Weighted,
    own: Sequence[FloatArray],
    inputs: Sequence[FloatArray],
    scores: FloatArray,
    training: Training,
) -> FloatArray:
    """Add the outputs' linear trend to a tenth of the weight that each model gives its scores."""
    rows = evenly_spaced(np.arange(len(scores)), max(1000, 10 * scores.shape[1]))
    pairs = zip(members, own, strict=True)
    outputs = np.asarray(sum(weight * model.rule(part[rows]) for (model, weight), part in pairs))
    if training.response.is_classes:
        outputs = np.maximum(log_softmax(outputs, axis=1), -10)
        outputs -= outputs.mean(axis=1, keepdims=True)
    else:
        outputs = outputs.round(9).argsort(axis=0, stable=True).argsort(axis=0).astype(np.float64)
    outputs -= outputs.mean(axis=0)
    centred = scores[rows] - scores[rows].mean(axis=0)
    outputs /= np.sqrt(outputs.var(axis=0).sum()) + 1e-300
    trend = np.linalg.lstsq(centred, outputs, 1e-3)[0]
    # Any curve shows some trend on these rows by chance, which must not turn the directions.
    chance = 2 * len(trend) / len(rows) * np.square(outputs - centred @ trend).sum(axis=1).mean()
    trend *= max(1 - chance / (np.vdot(trend, trend) + 1e-300), 0.1)
    sizes = [abs(weight) + 1e-300 for _, weight in members]
    used = [part @ part.T / (np.vdot(part, part) + 1e-300) for part in inputs]
    return trend @ trend.T + 0.1 * np.average(used, axis=0, weights=sizes)


@dataclass(frozen=True)
class Recipe:
    """The chosen candidates, each with the factor on its outputs, and what the user asked for."""

    weights: dict[Candidate, float]
    space: SearchSpace

    def fit(
        self, rows: Training, targets: Targets, stand_in: Training | None = None
    ) -> tuple[Reduction, Sequence[Term], Ramps | None]:
        """Return the directions, best first, the rules as terms of their scores, and any ramps.

        If ``rows`` are a sample of a larger table, ``stand_in`` has that table's moments.
        The directions are over the columns of X, and then over the ramps.
        """
        whole, space = stand_in or rows, self.space
        rows.mean = whole.mean  # every model measures its scores from this one point
        members = self._members(rows, whole)
        mean, sd, ramps, p = whole.mean, whole.sd, None, len(whole.sd)
        (first, weight), weighting = members[0], targets.sample.weighting
        least = space.n_components if isinstance(space.n_components, int) else 1
        if space.names_a_method and first.ranking is not None:
            components = first.widened(len(rows.sd))
            ranking = replace(first.ranking, slicing=targets.slicing, weighting=weighting)
            terms = [Term(np.eye(len(components)), first.rule, weight)]
        else:
            least, support = self._room(members, rows, least)
            members = merge_lines(members, rows)
            bends = any(rows.bends(own.columns) for own, _ in members)
            seen = rows.bent if bends else rows
            components, relevance, terms = shared_directions(members, seen, least, support)
            projected = _along(components, relevance, seen)
            if bends:  # only the ramps that are used are kept
                is_kept = components.any(axis=0) | (np.arange(len(seen.sd)) < p)
                components, ramps = components[:, is_kept], rows.ramps.take(is_kept[p:])
                mean, sd = seen.mean[is_kept], np.r_[sd, seen.sd[p:]][is_kept]
                projected = replace(projected, counts=whole.counts)
            elif stand_in:  # which has no fourth moments, so spreads are judged on the sample
                exact = _along(components, relevance, stand_in)
                projected = replace(exact, spread_ratio=projected.spread_ratio)
            ranking = unranked(projected, targets.slicing, weighting)
            components, ranking, terms = self._arranged(components, sd, ranking, terms)
        if (found := min(len(components), len(rows.varying))) < least:
            raise InputError(
                Setting("n_components", least),
                f" is more than the {found} directions that these columns and settings "
                "give. Use a smaller number, or 'auto'.",
            )
        return Reduction(components, ranking, mean, sd, 0.0), terms, ramps

    def refit(self, sample: Sample, sources: IntArray) -> Reduction:
        """Find the directions of other prepared rows, with no new search and no ramps."""
        weights: dict[Candidate, float] = defaultdict(float)
        for own, weight in self.weights.items():
            weights[replace(own, splines=False)] += weight
        targets, folds = Targets.of([sample]), make_folds(sample)  # which merges and sorts them
        rows = Training(folds.sample.X, targets.response(folds), final=True, sources=sources)
        return Recipe(weights, self.space).fit(rows, targets)[0]

    def _members(self, rows: Training, whole: Training) -> Weighted:
        """Fit to ``whole`` the candidates that need only moments, and the others to ``rows``."""
        exact = [own for own in self.weights if own.rule in _RULES_OF_MOMENTS]
        curved = [own for own in self.weights if own.rule not in _RULES_OF_MOMENTS]
        fitted = fit_candidates(whole, exact) + fit_candidates(rows, curved)
        models = dict(zip(exact + curved, fitted, strict=True))
        return [(models[own], weight) for own, weight in self.weights.items()]

    def _room(self, members: Weighted, rows: Training, least: int) -> tuple[int, IntArray]:
        """Return the fewest directions to give, and the columns that any extra ones may use."""
        ranked, used = rows.ranked("mean"), [model.columns for model, _ in members]
        is_used = np.isin(
            ranked, np.concatenate([ranked if isinstance(own, slice) else own for own in used])
        )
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
