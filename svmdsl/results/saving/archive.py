"""A fit's container: a zip archive whose members are listed with their checksums."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from svmdsl.data.guards import check_packing
from svmdsl.errors import SvmError
from svmdsl.files import refuse_other_kind

FORMAT = "svmdsl fit"
VERSION = 2
MANIFEST = "fit.json"
SOURCE = "model.svm"
CHECKSUMS = "SHA256SUMS"

_HOW_TO_MAKE = "a fit is the file that svmdsl solve MODEL --data FILE --save FIT writes"


class Damage(Exception):
    """What is wrong inside a fit. `load_fit` adds the file's name and the advice."""


@contextmanager
def as_damage(what: str) -> Iterator[None]:
    """Report any exception as this damage, since a library's reader can raise nearly any."""
    try:
        yield
    except (Damage, MemoryError):
        raise
    except Exception as error:
        raise Damage(what) from error


def pack(path: Path, manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> None:
    """Write the archive, neither compressed nor dated, so that one fit is always the same bytes."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **manifest}, indent=1, allow_nan=False)
    whole = {MANIFEST: f"{text}\n".encode(), **members}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**whole, CHECKSUMS: _checksums(whole)}.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, content)


def unpack(path: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return a fit's manifest and members. Refuse a file that is not a whole fit, or too new."""
    content = _content(path)
    with as_damage("it is cut short, or its bytes have changed"):
        archive = zipfile.ZipFile(io.BytesIO(content))
    if MANIFEST not in archive.namelist():
        raise _foreign(path)
    unpacked = sum(member.file_size for member in archive.infolist())
    check_packing(unpacked, len(content), path, "it is damaged or repacked: save the fit again")
    with as_damage("some of its bytes have changed"):
        files = (each for each in archive.infolist() if not each.is_dir())
        members = {each.filename: archive.open(each).read(each.file_size + 1) for each in files}
    with as_damage(f"{MANIFEST} cannot be read"):
        manifest = json.loads(members[MANIFEST])
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _foreign(path)
    if type(version := manifest.get("version")) is not int or version < 1:
        raise Damage("it has no version")
    if version > VERSION:
        raise SvmError(
            f"{path} was saved by a newer svmdsl: its format is version {version}, "
            f"and this one reads up to version {VERSION}",
            help="upgrade svmdsl, or solve and save again with this one",
        )
    if members.pop(CHECKSUMS, None) != _checksums(members):
        raise Damage("its content has changed since it was saved")
    return manifest, members


def _content(path: str) -> bytes:
    """Read the file, unless its first bytes show that it is no zip archive."""
    try:
        with open(path, "rb") as stream:
            if stream.read(2) != b"PK":
                raise _foreign(path)
            return b"PK" + stream.read()
    except OSError as error:
        fix = None if os.path.exists(path) else _HOW_TO_MAKE
        raise SvmError(f"cannot read the fit {path}: {error.strerror or error}", help=fix) from None


def _foreign(path: str) -> SvmError:
    """Make the error for a file that is not a fit. One of a known kind is refused as that."""
    refuse_other_kind(path, path, "a saved fit")
    return SvmError(f"{path} is not a saved fit", help=_HOW_TO_MAKE)


def _checksums(members: Mapping[str, bytes]) -> bytes:
    """List the members' checksums, as the program sha256sum prints them."""
    lines = (f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members))
    return "".join(lines).encode()
