"""Resolving a tree's names and axes, and holding it to the rules of the language."""
