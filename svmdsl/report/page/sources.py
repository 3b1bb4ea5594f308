"""Each model's text, in pieces to colour."""

from importlib import metadata

from pygments.token import STANDARD_TYPES

from svmdsl.study import Study


def of_study(study: Study) -> dict[str, list[tuple[str, str]]]:
    """Give each model's text by its name, in pieces that each have Pygments' short CSS class."""
    # Our own entry point: a search by name would load other packages' lexers, and might fail there.
    (entry,) = metadata.distribution("svmdsl").entry_points.select(group="pygments.lexers")
    tokens = entry.load()().get_tokens_unprocessed
    texts = {run.result.title: run.result.program.source.text for run in study.runs}
    return {
        name: [(STANDARD_TYPES[kind], word) for _, kind, word in tokens(text.strip("\r\n"))]
        for name, text in texts.items()
    }
