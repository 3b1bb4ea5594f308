"""svmdsl against its peers, each in a fork of this process, which has the data and the imports."""

import json
import sys
import warnings
from dataclasses import asdict, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from scipy import sparse

import svmdsl
from benchmarks import tables
from benchmarks.cases import gaussian
from benchmarks.contestants import Answer
from benchmarks.designs import Source
from benchmarks.measuring import REPEAT_BELOW, Run, in_child, timed, watch_memory
from benchmarks.speed import common_parser
from svmdsl import backends, risk
from svmdsl.sklearn import SvmClassifier, SvmRegressor

OURS = "svmdsl"
ACCURACY = 1e-6
TOLERANCES = [10.0**-power for power in range(13)]
REPEATS, REPEAT_FOR = 50, 0.3
"""A job is repeated, and its best time taken, until it has had so many turns or seconds."""

LEAST_CAP = 0.3
WAYS = ("solve", "compare", "estimator")


def parser_for(module, description):
    parser = common_parser(module, description)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the raw runs here")
    parser.add_argument(
        "--reuse", type=Path, metavar="FILE", help="start from the tolerances in an earlier --json"
    )
    parser.add_argument("--through", choices=WAYS, default="solve", help="how a cell is solved")
    return parser


@cache
def warm_up():
    """Load all that a first solve would, so that no fork has to."""
    methods = [each.name for each in walk_packages(risk.__path__, f"{risk.__name__}.")]
    for module in (*methods, "pyomo.environ", *backends.find("highs").modules, "clarabel"):
        import_module(module)
    svmdsl.compare("logistic", gaussian(300, 5))


def best_time(job, first):
    times = [first]
    # A first run in a new process also pays for its memory, so a short job always has a second.
    while len(times) < REPEATS and sum(times[1:]) < REPEAT_FOR and first < REPEAT_BELOW:
        times.append(timed(job)[0])
    return min(times)


def capped(job, tell):
    tell("start")
    outcome = timed(job)
    tell("stop")
    return outcome


def solving(cell, through="solve"):
    """Return the job in which svmdsl solves the cell."""
    model = svmdsl.load(cell.shipped) if cell.shipped else svmdsl.parse(cell.text())
    model = model.with_kernel("rbf") if cell.rbf else model
    given = {"C": cell.C, "gamma": 1 / cell.data["X"].shape[1]}
    params = {name: value for name, value in given.items() if name in model.parameters}
    more = {"group": cell.groups} if "data group" in model.source else {}
    estimator = SvmClassifier if "y[n] in" in model.source else SvmRegressor

    def job():
        if through == "estimator":
            result = estimator(model, params=params).fit(*map(cell.data.get, "Xy"), **more).result_
        elif through == "compare":
            (result,) = svmdsl.compare(model, cell.data | more, params)
        else:
            result = model.solve(cell.data | more, params)
        if result.status != "optimal" or result.bound_source != "checked":
            return Answer(result.status.replace("optimal", "unchecked"))
        # The shipped hard margin minimises the norm, and a cell half its square.
        bound = result.bound**2 / 2 if cell.shipped == "hard_margin" else result.bound
        found = {} if cell.rbf else result.variables
        return Answer("optimal", found.get("w", found.get("W")), found.get("b", 0.0), bound)

    return job


def error(objective, bound):
    return (objective - bound) / abs(bound)


def judged(cell, through, folder, tell):
    """Time svmdsl on the cell, and hold its own w and b to the test that the peers get."""
    job = solving(cell, through)
    seconds, answer = capped(job, tell)
    run = Run(
        answer.status, best_time(job, seconds), bound=answer.bound, shape=cell.data["X"].shape
    )
    if answer.w is None:
        return run
    objective = cell.objective(answer.w, answer.b)
    # A hard margin may be missed by the accuracy too, and scaling that away counts twice.
    is_right = -ACCURACY <= error(objective, answer.bound) <= 3 * ACCURACY
    return replace(run, objective=objective, status=run.status if is_right else "wrong")


def loosest(cell, peer, bound, start, folder, tell):
    """Time the peer at the first tolerance from `start` at which it comes near the bound."""
    for tolerance in (each for each in TOLERANCES if each <= start):
        tell({"tolerance": tolerance})
        job = partial(peer.solve, cell, tolerance)
        seconds, (w, b) = capped(job, tell)
        objective = cell.objective(w, b)
        known = {"objective": objective, "bound": bound, "tolerance": tolerance}
        if error(objective, bound) < -ACCURACY:
            return Run("below the bound", **known)
        if error(objective, bound) <= ACCURACY:
            return Run("optimal", best_time(job, seconds), **known)
        if peer.is_direct:
            break
    return Run("never", **known)


def as_it_is(job, folder, tell):
    """Time a job that returns its own status."""
    extra_memory = watch_memory()
    seconds, status = capped(job, tell)
    memory = extra_memory()
    return Run(status, best_time(job, seconds), memory)


def fastest(runs):
    """Return the name of the fastest peer that reached the optimum, or else of the one that was
    stopped soonest. Return None if no peer did either."""
    timed_peers = [name for name, run in runs.items() if name != OURS and run.seconds is not None]
    return min(timed_peers, key=lambda name: (runs[name].capped, runs[name].seconds), default=None)


class Races:
    """The runs of one benchmark. `runs[case][contestant]` is a `Run`."""

    def __init__(self, options, cap):
        self.options, self.cap = options, options.cap or cap
        self.source = Source(options.public, options.scale)
        self.earlier = json.loads(options.reuse.read_text())["runs"] if options.reuse else {}
        self.runs = {}
        warm_up()

    def record(self, case, name, run):
        """Keep the run, print its line, and bring the JSON file up to date."""
        self.runs.setdefault(case, {})[name] = run
        line = f"{case:44} {name:17}{tables.seconds(run):>9} s  {run.status}"
        if run.tolerance:
            line += f", tolerance {run.tolerance:.0e}"
        if run.objective is not None:
            line += f", error {error(run.objective, run.bound):.0e}"
        print(line, file=sys.stderr, flush=True)
        if self.options.json:
            record = {
                "scale": self.source.scale,
                "through": self.options.through,
                "runs": self.runs,
            }
            self.options.json.write_text(json.dumps(record, default=asdict, indent=1))
        return run

    def time(self, case, name, job, cap=None):
        return self.record(case, name, in_child(partial(as_it_is, job), cap or self.cap))

    def race(self, case, cell, peers, patience):
        """Time svmdsl on the cell, and then each peer, if there is a bound to judge it by.

        A peer is stopped after `patience(svmdsl's seconds)`, or once another has proved faster.
        """
        ours = in_child(partial(judged, cell, self.options.through), self.cap)
        self.record(case, OURS, ours)
        if ours.status != "optimal":
            return self.runs[case]
        cap, bounds = patience(ours.seconds), {"free": ours.bound}
        for name, peer in peers.items():
            own = replace(cell, intercept=peer.intercept, shipped=None)
            if peer.intercept not in bounds:
                bounds[peer.intercept] = in_child(partial(judged, own, "solve"), 2 * self.cap).bound
            if (bound := bounds[peer.intercept]) is None:
                self.record(case, name, Run("not judged"))
                continue
            if peer.compiles:
                few = gaussian(60, 20)
                few["X"] = (
                    sparse.csr_array(few["X"]) if sparse.issparse(cell.data["X"]) else few["X"]
                )
                with warnings.catch_warnings(action="ignore"):
                    peer.solve(replace(cell, data=few, C=1.0), 1e-8)
            start = self.earlier.get(case, {}).get(name, {}).get("tolerance") or TOLERANCES[0]
            run = in_child(partial(loosest, own, peer, bound, start), max(cap, LEAST_CAP))
            if self.record(case, name, run).status == "optimal":
                cap = min(cap, run.seconds)
        return self.runs[case]
