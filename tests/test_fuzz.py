"""Damaged copies of the shipped models give results or `SvmError`s, and nothing else."""

import random
import re

import pytest

import svmdsl
from svmdsl import catalog
from svmdsl.report.records import of_result
from tests.samples import clouds

WORDS = re.findall(
    r"\S+",
    """0 1 2 0.5 1e300 1e-300 inf n d i w b X y + - * / ^ @ ( ) [ ] , : < > == <= >= ‖ ² .T ..
    for in if else and not integer sum norm max min abs mean exp sqrt log dual minimize maximize""",
)
WRAPS = ["abs({})", "max(0, {})", "norm({})", "({})^2", "(1 / {})", "(-{})", "(0 * {})", "[{}, 1]"]
WRAPS += ["sum({})", "min({}, 1)", "(1e12 * {})", "({} + 1)", "({} if d > 1 else 0)", "{}[1]"]
KINDS = [r"[\d.]+", r"[<>=]=?", r"[-+*/@^]", r"m..imize", r"sum|norm|max|min|abs|mean"]


def mutant(name, seed):
    """Most changes keep the text well-formed, so that they reach the compiler and the solvers."""
    chance = random.Random(seed)
    text = re.sub(r"#.*\n", "", svmdsl.load(name).source)
    for _ in range(chance.choice([1, 1, 2, 3])):
        tokens = re.findall(r"\w+\[[\w, ]+\]|[\d.]+|\w+|[<>=]=|\s+|.", text)
        at = chance.choice([k for k, token in enumerate(tokens) if token.strip()])
        kind = next((kind for kind in KINDS if re.fullmatch(kind, tokens[at])), None)
        move = chance.random()
        if move < 0.1:
            tokens[at] = chance.choice(["", *WORDS])
        elif move < 0.25:
            lines = text.split("\n")
            place = chance.randrange(len(lines))
            lines[place : place + 1] = lines[place : place + 1] * chance.choice([0, 0, 2])
            tokens = ["\n".join(lines)]
        elif kind:
            tokens[at] = chance.choice(
                [word for word in WORDS if re.fullmatch(kind, word)]
                + ["1e300"] * tokens[at].isdigit()
            )
        else:
            later = [
                k
                for k, token in enumerate(tokens)
                if re.fullmatch(r"\w(\[.*)?", token) and 2 * k > len(tokens) * 0.8
            ]
            at = chance.choice(later or [at])
            tokens[at] = chance.choice(WRAPS).format(tokens[at])
        text = "".join(tokens)
    return text


def outcome(text):
    try:
        result = svmdsl.parse(text).solve(clouds(0, n=12, d=2, apart=1), time_limit=1)
    except svmdsl.SvmError as error:
        assert str(error)
        return "error"
    return of_result(result)["status"]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_mutants():
    names = catalog.names()
    seen = set()
    for seed in range(300):
        text = mutant(names[seed % len(names)], seed)
        try:
            seen.add(outcome(text))
        except Exception as error:
            error.add_note(text)
            raise
    assert {"error", "optimal", "infeasible"} <= seen
