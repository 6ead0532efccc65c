"""Ridge logistic regression for classes, and ridge Cox regression for censored times."""

from dataclasses import dataclass

from ordsdr.core.rules.affine import Affine, CoxLoss, LogLoss, likelihood_path
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.constants import SCREEN_PRICE
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, remembered

PENALTIES = (100.0, 15.0, 2.0, 0.2)
"""On half the squared slopes of standardised columns."""

# For each column. Few events cannot choose among more: these erred less than a wider choice.
_FEW_EVENT_PENALTIES = (3.0, 1.0, 0.3)


@dataclass(frozen=True)
class Likelihood(Candidate):
    """A line fitted by its penalised likelihood; ``path`` has the penalties that it passes."""

    penalty: float
    path: tuple[float, ...]

    method = "ridge"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        if plan.response.is_classes:
            rule, screens = "logistic", plan.curve_screen
        elif plan.response.survival is not None:
            lists = plan.screens(plan.by_mean, plan.most) if plan.space.max_features else []
            offered = dict.fromkeys([*lists, best, plan.screen(None)])
            rule, screens = "cox", list(filter(plan.is_cheap, offered))
        else:
            return []
        found: list[Candidate] = []
        for own in screens:
            few = tuple(plan.width(own) * factor for factor in _FEW_EVENT_PENALTIES)
            path = few if plan.has_few_events else PENALTIES
            found += [cls(own, plan.n_lines(own), rule, penalty, path) for penalty in path]
        return found

    @property
    def complexity_penalty(self) -> float:
        """A screen for censored times pays thrice: on real studies its lead was mostly luck."""
        is_screened = self.rule == "cox" and self.screen.count is not None
        return super().complexity_penalty + 2 * SCREEN_PRICE * is_screened

    def fit(self, training: Training) -> Model:
        return _path(training, self.screen, self.path)[self.penalty]


@remembered
def _path(training: Training, screen: Screen, penalties: tuple[float, ...]) -> dict[float, Model]:
    block = training.block(screen)
    response, factor = block.response, 1.0
    loss: LogLoss | CoxLoss = LogLoss(response.codes, response.weights)
    if response.survival is not None:
        loss = CoxLoss(response.survival, response.weights)
        # Other candidates predict deviance residuals, which move by this much for each unit of log
        # risk: their covariance with the martingale residuals.
        martingale = -loss(0 * response.targets.T)[1][0]
        factor = martingale @ response.targets[:, 0] / response.weights.sum()
    models = {}
    for penalty, line in zip(penalties, likelihood_path(block.rows, loss, penalties), strict=True):
        assert line.coefficients is not None
        slopes = factor * line.coefficients.T * block.factors
        level = line.intercept if response.is_classes else response.shares @ response.targets
        models[penalty] = Model(block.columns, slopes, Affine(level))
    return models
