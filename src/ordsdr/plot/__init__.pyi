from .displays.curve import DimensionCurveDisplay as DimensionCurveDisplay
from .displays.dimension import DimensionDisplay as DimensionDisplay
from .displays.loadings import LoadingsDisplay as LoadingsDisplay
from .displays.ordering import OrderingDisplay as OrderingDisplay
from .displays.ranking import RankingDisplay as RankingDisplay
from .displays.scores import ScoresDisplay as ScoresDisplay
from .report.page import write_report as write_report
from .studies import study_figures as study_figures
