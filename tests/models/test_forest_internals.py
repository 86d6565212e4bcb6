"""What we rely on in scikit-learn's private API. A failure here means that it has changed."""

import numpy as np
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestRegressor

from interperception.models import ForestRegressor
from interperception.models._cart._trees import ForestInternals, empty_nodes


def fitted(kind):
    X = np.random.default_rng(0).normal(size=(30, 3))
    return kind(25, oob_score=True, random_state=0).fit(X, X[:, 0], np.arange(30.0) + 20)


def test_the_kernel_fills_every_field_of_a_node():
    assert empty_nodes(1).dtype.names == (
        "left_child",
        "right_child",
        "feature",
        "threshold",
        "impurity",
        "n_node_samples",
        "weighted_n_node_samples",
        "missing_go_to_left",
    )


def test_forest_and_trees_have_all_of_scikit_learns_state():
    ours, stock = fitted(ForestRegressor), fitted(RandomForestRegressor)
    assert set(vars(stock)) <= set(vars(ours))
    assert set(vars(stock.estimators_[0])) == set(vars(ours.estimators_[0]))
    state = stock.estimators_[0].tree_.__getstate__()
    assert set(state) == {"max_depth", "node_count", "nodes", "values"}
    assert_array_equal(ours.estimators_samples_, stock.estimators_samples_)


def test_only_one_default_differs():
    assert ForestRegressor(max_features=1.0).get_params() == RandomForestRegressor().get_params()


def test_the_overridden_hooks_exist():
    for hook in ("_validate_X_predict", "_compute_partial_dependence_recursion"):
        assert hook in vars(ForestInternals)
        assert hasattr(RandomForestRegressor, hook)
