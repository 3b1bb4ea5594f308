"""On random models and points, the compiled arrays agree with a plain evaluation of the tree."""

from random import Random
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svmdsl import SvmError, language
from svmdsl.atoms.atom import non_convex
from svmdsl.compiler import bind, compile_problem, contraction, known, operations, solved
from svmdsl.problem.cones import CHOICE
from tests.compiler.plain import Plain
from tests.compiler.random_models import Writer, partly_sparse, random_values

pytestmark = pytest.mark.filterwarnings("error")


def check(seed, depth, window):
    random = Random(seed)
    text, is_affine = Writer(random).model(depth)
    lengths, data, point = random_values(random)
    program = language.parse(text, "<random>")
    plain = Plain(program, lengths | {k: v.tolist() for k, v in (data | point).items()})
    arrays = partly_sparse(random, data)

    def agree(actual, expected):
        assert np.shape(actual) == np.shape(expected), text
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9, err_msg=text)

    with (
        patch.object(known, "WINDOW", window),
        patch.object(operations, "WINDOW", window),
        patch.object(contraction, "WINDOW", window),
        patch.object(solved, "DECISION_ENTRIES", 2 * window),
    ):
        inputs = bind(program, arrays, {}, lengths["k"])
        problem = compile_problem(inputs)
        x = problem.completed({name: value.ravel() for name, value in point.items()})
        agree(problem.cost(x), plain.value(program.objective.value, {}))
        agree(problem.rows["rows"].body.value(x), plain.rows(program.constraints["rows"]))
        assert all(np.all(r.body.value(x) > -1e-9) for r in problem.rows.values() if r.defines)
        for cones in problem.cones.values():
            agree(cones.norms(x), cones.head.value(x))

        after = inputs.evaluator(point)
        expected = [plain.value(program.decision.body, {"x": row}) for row in data["X"].tolist()]
        agree(solved.decide(after, program.decision, arrays["X"]), expected)
        form = solved.affine_form(after, program.decision)
        assert form or not is_affine, text
        if form:
            weights, offset = form
            agree(data["X"] @ weights.T + offset, expected)


def check_careless(seed, depth):
    random = Random(seed)
    text, _ = Writer(random, careless=True).model(depth)
    lengths, data, point = random_values(random)
    try:
        problem = compile_problem(bind(language.parse(text, "<random>"), data, {}, lengths["k"]))
    except SvmError as error:
        assert error.message in (non_convex(True), non_convex(False)), text
        return
    tight = problem.completed({name: value.ravel() for name, value in point.items()})
    loose = dict(tight)
    exact = {c.defines for c in problem.cones.values() if c.exact or c.kind is CHOICE}
    for name, block in problem.variables.items():
        if block.definition:
            spare = 0 if name in exact else random.choice([0, 0.01, 10])
            loose[name] = block.definition.value(loose, block.size) + spare
    body = problem.rows["rows"].body
    assert problem.cost(loose) >= problem.cost(tight) - 1e-9, text
    assert np.all(body.value(loose) <= body.value(tight) + 1e-9), text


@settings(max_examples=50)
@given(seed=st.integers(0, 2**32), depth=st.integers(1, 3))
def test_no_accepted_model_gains_from_a_helper_above_its_value(seed, depth):
    check_careless(seed, depth)


@pytest.mark.parametrize("window", [known.WINDOW, 3])
@settings(max_examples=70)
@given(seed=st.integers(0, 2**32), depth=st.integers(1, 3))
def test_compiled_arrays_agree_with_plain_evaluation(seed, depth, window):
    check(seed, depth, window)
