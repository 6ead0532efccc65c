from .curve import DimensionCurveDisplay as DimensionCurveDisplay
from .dimension import DimensionDisplay as DimensionDisplay
from .loadings import LoadingsDisplay as LoadingsDisplay
from .ordering import OrderingDisplay as OrderingDisplay
from .ranking import RankingDisplay as RankingDisplay
from .report import write_report as write_report
from .scores import ScoresDisplay as ScoresDisplay
from .studies import study_figures as study_figures
