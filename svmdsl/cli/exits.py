"""The exit codes."""

NO_SOLUTION = DIFFERENT = 1
BAD_INPUT = 2
UNSOLVED = 3
INTERRUPTED = 130
TERMINATED = 143

OF_STATUS = {
    "optimal": 0,
    "feasible": 0,
    "infeasible": NO_SOLUTION,
    "unbounded": NO_SOLUTION,
    "unsolved": UNSOLVED,
}
