"""Typeset mathematics as a tree of MathML elements. The browser builds each element and each text
by itself, so nothing in a name is ever read as markup."""

import html
import re
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

_ATTRIBUTES = {"display", "stretchy", "fence", "form", "width", "mathvariant", "accent"}
_ATTRIBUTES |= {"lspace", "rspace", "linethickness", "minsize", "maxsize", "movablelimits"}
_BEFORE_A_SIGN = {*"{([,=<>≤≥"}


def display(formula: str) -> list[Any]:
    return _tree(convert_to_element(formula, display="block"))


def prose(words: str) -> list[Any]:
    """Convert sentences with `$...$` to a list of texts and formulas."""
    parts = enumerate(re.split(r"\$(.+?)\$", words))
    return [_tree(convert_to_element(part)) if place % 2 else part for place, part in parts]


def _tree(element: Element, before: str = "") -> list[Any]:
    """Give an element as its tag, its attributes, its text and its children. `before` is the text
    of the element to its left."""
    attributes = {key: value for key, value in element.attrib.items() if key in _ATTRIBUTES}
    text = html.unescape(element.text or "")
    # A browser would stretch these bars to the row's height, and space a sign as a subtraction.
    if text in ("‖", "|"):
        attributes = {"stretchy": "false", "lspace": "0", "rspace": "0", **attributes}
    elif text == "−" and html.unescape(before) in _BEFORE_A_SIGN:
        attributes["form"] = "prefix"
    children = map(_tree, element, ["", *(each.text or "" for each in element)])
    return [element.tag, attributes, text, *children]
