"""Whether an answer is what it claims to be."""

from svmdsl.certify.rows import Check, check_point, within_domains

__all__ = ["Check", "check_point", "within_domains"]
