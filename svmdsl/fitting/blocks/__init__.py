"""Fitting a model to data that is read in blocks.

`additive` writes the model so that its risk is a sum over the blocks. `sums` is the work of one
pass on one block, `iteration` makes passes until the gap closes, and `fitter` makes the `Result`.
"""
