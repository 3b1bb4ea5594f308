"""What the table's columns mean, for a reader who has the page and not the manual."""

from __future__ import annotations

from collections.abc import Iterable

_MEANINGS = {
    "objective": "The model's own. Different formulations' objectives are not comparable.",
    "margin": "The worst signed distance of a training row from the hyperplane. "
    "It is negative when a row is on the wrong side.",
    "1/‖w‖": "The margin that textbooks draw for a soft margin.",
    "support": "The number of rows whose constraint is tight or uses its slack, "
    "or in a dual model that have weight in the decision.",
    "accuracy": "On the training rows.",
    "test": "Accuracy on the test rows.",
    "cv": "Accuracy on held-out folds, as mean ± standard deviation.",
    "RMSE": "The root mean squared error on the training rows.",
    "R²": "The share of the training labels' variance that is explained.",
    "outliers": "The share of the training rows that the model calls outliers.",
    "time": "Compiling, solving and checking.",
    "fit": "The time to fit. For a model, that is compiling, solving and checking.",
    "predict": "The time to predict the test rows, or the training rows if there are none.",
}


def of_columns(headings: Iterable[str]) -> dict[str, list[str]]:
    return {heading: [_MEANINGS[heading]] for heading in headings if heading in _MEANINGS}
