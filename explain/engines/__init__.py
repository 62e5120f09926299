"""Engines compute what a model would predict for some rows if some of their features took other values.

`base` defines that operation, `Engine.vary`. `trees`, `linear`, `neighbors`, `kernel` and `network` make it fast for
one kind of model each, `ensemble` combines the engines of a model's members, and `predict` does it for any model.
`linear_steps` folds steps such as PCA into a linear model. `capabilities` holds what an engine may offer besides.
`selection` chooses an engine and checks it against the model, and `bound` joins it to a table.
"""
