"""The working set of rows: solving on the few groups of a loss that matter, and checking all.

1. Estimate the optimum by a few Newton steps, from the start or else from a random sample's answer.
2. Keep the groups nearest to a kink, aggregate the others, and give the solver that relaxation.
3. If each aggregated group is still on the piece that it was held to, the point is feasible for the
   whole problem at the relaxation's cost, so it is optimal. Otherwise keep more, and go back to 2.
"""

from svmdsl.solving.strategies.rows.rounds import RowStrategy

__all__ = ["RowStrategy"]
