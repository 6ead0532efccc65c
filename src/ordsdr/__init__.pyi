from .core.moments import SliceMoments as SliceMoments
from .core.projection import ProjectedMoments as ProjectedMoments
from .core.subspace import subspace_distance as subspace_distance
from .estimators.classifier import SDRClassifier as SDRClassifier
from .estimators.inverse_regression import DR as DR
from .estimators.inverse_regression import SAVE as SAVE
from .estimators.inverse_regression import SIR as SIR
from .estimators.inverse_regression import SIR2 as SIR2
from .estimators.pca import OrderedPCA as OrderedPCA
from .estimators.regressor import SDRRegressor as SDRRegressor
from .estimators.reordered import Reordered as Reordered
from .estimators.reordered import score_directions as score_directions
from .estimators.ssdr import SSDR as SSDR

__version__: str
