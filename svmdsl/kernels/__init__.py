"""The kernel trick: giving a model a kernel, and writing one that has it in coefficients."""

from svmdsl.kernels.landmarks import landmark_form
from svmdsl.kernels.named import KERNELS, PRECOMPUTED, with_kernel
from svmdsl.kernels.representer import NORMAL, representer_form, squared_norm

__all__ = [
    "KERNELS",
    "NORMAL",
    "PRECOMPUTED",
    "landmark_form",
    "representer_form",
    "squared_norm",
    "with_kernel",
]
