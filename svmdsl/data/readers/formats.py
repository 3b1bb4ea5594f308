"""Telling formats apart by a file's first bytes, never by its name."""

from __future__ import annotations

import gzip
import re
import zipfile
from pathlib import Path
from typing import Literal

from svmdsl.data.guards import check_packing, reading_as
from svmdsl.errors import SvmError

Format = Literal["text", "workbook", "npz", "npy", "matlab", "parquet"]

_GZIP = b"\x1f\x8b"
_ZIP = rb"PK(\x03\x04|\x05\x06)"
_SIGNATURES: dict[bytes, Format] = {
    rb"\x93NUMPY": "npy",
    rb"MATLAB [57]\.\d MAT-file": "matlab",
    rb"[\x00-\x34]\0\0\0.{8}[\0\x01]\0\0\0[\x02-\x40]\0\0\0[A-Za-z]": "matlab",  # version 4
    rb"PAR1[\x00-\x08\x15]": "parquet",
}
_UNPACK = "unpack it, and name the file that is inside"
_UNREAD = {
    rb"\xd0\xcf\x11\xe0": (
        "an old .xls workbook, or one with a password",
        "save it as .xlsx with no password, or as CSV",
    ),
    rb"\x89HDF": ("an HDF5 file", "save the arrays with numpy.savez, or the table as CSV"),
    rb"\x80[\x02-\x05]": (
        "a Python pickle, which is never loaded",
        "save the arrays with numpy.savez, or the table as CSV or Parquet",
    ),
    rb"BZh\d1AY&SY": ("compressed with bzip2", _UNPACK),
    rb"\xfd7zXZ": ("compressed with xz", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", _UNPACK),
    rb".{257}ustar[\0 ][0 ][0\0]": ("a tar archive", _UNPACK),
    rb"ARROW1\0": ("an Arrow or Feather file", "save it as Parquet or CSV"),
    rb"# Created by Octave": ("in Octave's text format", "save it with save -v7"),
}


def format_of(path: Path, name: str) -> Format:
    with path.open("rb") as stream:
        start = stream.read(512)
    if start.startswith(_GZIP):
        _check_gzipped_text(path, name)
        return "text"
    if re.match(_ZIP, start):
        return _zipped_format(path, name)
    return _signed_format(start, name)


def _signed_format(start: bytes, name: str) -> Format:
    for signature, found in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return found
    for signature, (what, fix) in _UNREAD.items():
        if re.match(signature, start, re.DOTALL):
            raise SvmError(f"{name} is {what}", help=fix)
    return "text"


def _check_gzipped_text(path: Path, name: str) -> None:
    """A gzip file does not state its size truly, so count it."""
    with reading_as("gzip", name), path.open("rb") as packed, gzip.open(packed) as stream:
        start = stream.read(512)
        if re.match(_ZIP, start) or _signed_format(start, name) != "text":
            raise SvmError(f"{name} is a gzip file that does not hold text", help=_UNPACK)
        while stream.read(1 << 20):
            check_packing(stream.tell(), packed.tell(), name, "if that is meant, unpack it first")


def _zipped_format(path: Path, name: str) -> Format:
    with reading_as(".xlsx, .npz or zip", name), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if "xl/workbook.xml" in members:
        return "workbook"
    if members and all(member.endswith(".npy") for member in members):
        return "npz"
    if "content.xml" in members or "xl/workbook.bin" in members:
        raise SvmError(f"{name} is a document, but not .xlsx", help="save it as .xlsx or CSV")
    raise SvmError(f"{name} is a zip archive, but not an .xlsx or .npz file", help=_UNPACK)
