"""The limits on data files, which keep a small file from taking all the memory."""

from svmdsl.errors import SvmError

MAX_VALUES = 1_000_000_000
"""Values in the arrays or the table of one binary file."""
MAX_SPARSE_WIDTH = 10_000_000
MAX_SPARSE_ROWS = 100_000_000
MAX_PACKING = 100
"""How many times its size a file may unpack to, once it is past `FREE_BYTES`."""
FREE_BYTES = 250_000_000


def check_values(values: int, place: str) -> None:
    if values > MAX_VALUES:
        raise SvmError(
            f"{place} claims {values:,} values, and the limit is {MAX_VALUES:,}",
            help="save fewer rows or columns, or save sparse data in LIBSVM format",
        )


def check_sparse_shape(shape: tuple[int, ...], place: str) -> None:
    if shape[0] > MAX_SPARSE_ROWS or shape[-1] > MAX_SPARSE_WIDTH:
        raise SvmError(
            f"{place} has shape {shape}, and the limit for a sparse matrix is "
            f"{MAX_SPARSE_ROWS:,} rows of {MAX_SPARSE_WIDTH:,} features",
            help="leave out the rows and columns that are never used",
        )


def check_packing(unpacked: int, packed: int, name: str, fix: str) -> None:
    if unpacked > max(FREE_BYTES, MAX_PACKING * packed):
        raise SvmError(
            f"{name} unpacks to over {FREE_BYTES // 10**6} MB and over {MAX_PACKING} times "
            "its size, which is the limit",
            help=fix,
        )
