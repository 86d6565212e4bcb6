from ._boosting import BoostingRegressor as BoostingRegressor
from ._forest import ForestRegressor as ForestRegressor
from ._judgment import JudgmentRegressor as JudgmentRegressor
from ._lasso import LassoRegressor as LassoRegressor
from ._lstm import LSTMClassifier as LSTMClassifier
from ._lstm import LSTMRegressor as LSTMRegressor
from ._srm import SRMRegressor as SRMRegressor
