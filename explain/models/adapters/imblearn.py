"""imbalanced-learn's pipeline and ensembles. They differ from scikit-learn's only in how they are fitted.

So `origin.sklearn_type` gives their parents' names, and they are taken apart like those. No release of this library
can change what a saved model predicts.
"""

from collections.abc import Callable
from typing import Any

from explain.models.adapters.base import Inputs
from explain.models.adapters.origin import import_library, sklearn_type
from explain.models.adapters.sklearn.estimator import SklearnAdapter
from explain.models.adapters.sklearn.structure import unwrap
from explain.models.adapters.third_party.base import EXTRA
from explain.models.adapters.third_party.releases import Library, require_own_settings
from explain.models.info import LinkName
from explain.models.trees.encoding import TreeModel
from explain.models.trees.forest import Unsupported

_CLASSES = {
    "base": "FunctionSampler",
    "combine._smote_enn": "SMOTEENN",
    "combine._smote_tomek": "SMOTETomek",
    "ensemble._bagging": "BalancedBaggingClassifier",
    "ensemble._easy_ensemble": "EasyEnsembleClassifier",
    "ensemble._forest": "BalancedRandomForestClassifier",
    "ensemble._weight_boosting": "RUSBoostClassifier",
    "metrics.pairwise": "ValueDifferenceMetric",
    "over_sampling._adasyn": "ADASYN",
    "over_sampling._random_over_sampler": "RandomOverSampler",
    "over_sampling._smote.base": "SMOTE SMOTEN SMOTENC",
    "over_sampling._smote.cluster": "KMeansSMOTE",
    "over_sampling._smote.filter": "BorderlineSMOTE SVMSMOTE",
    "pipeline": "Pipeline",
    "under_sampling._prototype_generation._cluster_centroids": "ClusterCentroids",
    "under_sampling._prototype_selection._condensed_nearest_neighbour": "CondensedNearestNeighbour",
    "under_sampling._prototype_selection._edited_nearest_neighbours": (
        "AllKNN EditedNearestNeighbours RepeatedEditedNearestNeighbours"
    ),
    "under_sampling._prototype_selection._instance_hardness_threshold": "InstanceHardnessThreshold",
    "under_sampling._prototype_selection._nearmiss": "NearMiss",
    "under_sampling._prototype_selection._neighbourhood_cleaning_rule": "NeighbourhoodCleaningRule",
    "under_sampling._prototype_selection._one_sided_selection": "OneSidedSelection",
    "under_sampling._prototype_selection._random_under_sampler": "RandomUnderSampler",
    "under_sampling._prototype_selection._tomek_links": "TomekLinks",
}


class ImblearnAdapter(SklearnAdapter):
    package = "imblearn"
    distribution = "imbalanced-learn"
    skops_classes = {f"imblearn.{module}": names.split() for module, names in _CLASSES.items()}  # noqa: RUF012

    @property
    def _as_parent(self) -> SklearnAdapter:
        """The adapter of the same fitted model as an instance of the scikit-learn class whose code predicts for it."""
        name = sklearn_type(self.model)
        parents = [kind for kind in type(self.model).__mro__[1:] if kind.__name__ == name]
        if not parents:
            return SklearnAdapter(self.model)
        parent: Any = object.__new__(parents[0])
        vars(parent).update(vars(self.model))
        return SklearnAdapter(parent)

    @property
    def link(self) -> LinkName:
        return self._as_parent.link

    @property
    def knows_link(self) -> bool:
        return self._as_parent.knows_link

    def read_trees(self, inputs: Inputs) -> TreeModel:
        parent = self._as_parent
        # A bagged member is a pipeline of a sampler and a model.
        chains = [unwrap(member) for member in getattr(self.model, "estimators_", [])]
        if parent.model is self.model or any(chain.steps for chain in chains):
            raise Unsupported
        parent.model.estimators_ = [chain.final for chain in chains]
        return parent.read_trees(inputs)

    def prepare_refit(self, seed: int, fitted: Any) -> None:
        super().prepare_refit(seed, fitted)
        # A table that was read from a file has no categoricals by which to find these columns.
        if self.name == "SMOTENC" and hasattr(fitted, "categorical_features_"):
            self.model.set_params(categorical_features=[int(column) for column in fitted.categorical_features_])

    @classmethod
    def check_saved_state(cls, class_name: str, read_state: Callable[[], dict[str, Any]]) -> None:
        import_library(cls.package, EXTRA)

    def check_loaded(self) -> None:
        require_own_settings(self.model, Library(self.package, self.distribution))  # A refit needs them.
        super().check_loaded()
