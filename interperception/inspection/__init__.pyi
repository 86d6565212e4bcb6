from ._dependence import partial_dependence as partial_dependence
from ._explain import explain as explain
from ._importance import permutation_importance as permutation_importance
from ._lens import lens_model as lens_model
from ._mediation import mediation as mediation
