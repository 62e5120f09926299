"""Counterfactuals: the nearest changes to a case with which the model would predict something else.

`candidates` lists the values that each feature may take, and `moves` those that one case may go to. `exact_search`
proves the nearest changes for trees and linear models, `beam_search` looks for near ones in any model, and `solver` has
the model's own `predict` confirm them.
"""

from explain.methods.counterfactual.method import Counterfactual
from explain.methods.counterfactual.plot import CounterfactualView
from explain.methods.counterfactual.result import CounterfactualResult

__all__ = ["Counterfactual", "CounterfactualResult", "CounterfactualView"]
