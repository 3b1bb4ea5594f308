"""Reading a model as a risk: once with no data, and then with the data of each fit.

A class named `...Form` has no data, and its `bind` returns an instance, which has. `RiskForm`, in
`model`, is the entry point. It holds a `PrimalForm` or a `DualForm`. A primal form is read in three
steps: `slacks` eliminates variables, `primal` turns each convex term into a `CostForm`, and
`affine` turns the scores of each into a design.

Terms, sums, pieces, entries and guards are those of `svmdsl.normal`.
"""
