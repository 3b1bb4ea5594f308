"""A study's figure, as an image that lies inside the page."""

from base64 import b64encode
from dataclasses import dataclass

from svmdsl.errors import SvmError
from svmdsl.study import Study
from svmdsl.wording import count

PIXELS_AN_INCH = 96


@dataclass(frozen=True)
class Image:
    base64: str
    alt: str
    width: int
    height: int


def of_study(study: Study) -> Image | None:
    """Draw the study, or give None if there is nothing to draw."""
    from svmdsl.report import pictures

    try:
        figure = pictures.of_study(study)
    except SvmError:
        return None
    titles = (axes.get_title("left") or axes.get_title() for axes in figure.axes)
    panels = [" ".join(title.split()) for title in titles if title]
    alt = f"{count(len(panels), 'panel')}: {'; '.join(panels)}. The table above has the numbers."
    width, height = (round(PIXELS_AN_INCH * inches) for inches in figure.get_size_inches())
    return Image(b64encode(pictures.png(figure)).decode("ascii"), alt, width, height)
