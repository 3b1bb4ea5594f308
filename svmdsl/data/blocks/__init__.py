"""Data that is too large for memory, and is read a block of rows at a time.

`opened` says whether a source is too large. If so, `unscaled` learns its schema in one pass, and
`scaled` counts and scales it in a second. The `Dataset` that they give has a sample of the rows
for its arrays, and `blocks` for all of them.
"""

from svmdsl.data.blocks.blocks import Blocks
from svmdsl.data.blocks.passes import Passes
from svmdsl.data.blocks.preparing import scaled, transformed, unscaled
from svmdsl.data.blocks.sources import Source, opened, opened_both

__all__ = [
    "Blocks",
    "Passes",
    "Source",
    "opened",
    "opened_both",
    "scaled",
    "transformed",
    "unscaled",
]
