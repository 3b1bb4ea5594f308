"""The checks that a solver's answer is what it claims to be."""

from svmdsl.certify.attainment import loosening
from svmdsl.certify.infeasible import prove_infeasible
from svmdsl.certify.optimum import prove_optimal
from svmdsl.certify.original import confirm
from svmdsl.certify.rows import check_point, within_domains
from svmdsl.certify.unbounded import is_unbounded

__all__ = [
    "check_point",
    "confirm",
    "is_unbounded",
    "loosening",
    "prove_infeasible",
    "prove_optimal",
    "within_domains",
]
