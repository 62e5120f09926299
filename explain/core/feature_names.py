from explain.feature_names import FeatureName as FeatureName
from explain.feature_names import with_labels as with_labels
