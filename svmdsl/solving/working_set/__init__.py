"""The working set: solving on the few groups of rows that matter, and checking all the others.

1. Solve on a random sample, and improve that point with a few Newton steps.
2. Keep the groups nearest to a kink, fold the others, and solve that relaxation with the solver.
3. If no folded group is on another piece than it was held to, the point is feasible for the whole
   problem at the relaxation's cost, so it is optimal. Otherwise keep more, and go back to 2.
"""
