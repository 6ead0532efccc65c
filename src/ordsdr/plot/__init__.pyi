from .curve import DimensionCurveDisplay as DimensionCurveDisplay
from .loadings import LoadingsDisplay as LoadingsDisplay
from .ordering import OrderingDisplay as OrderingDisplay
from .ranking import RankingDisplay as RankingDisplay
from .report import write_report as write_report
from .scores import ScoresDisplay as ScoresDisplay
