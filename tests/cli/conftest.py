import json
import sys
from dataclasses import dataclass

import pytest

from svmdsl.cli import main

# Li Hang, Statistical Learning Methods, example 7.1: w = (1/2, 1/2) and b = -2.
LI_HANG = "x1,x2,y\n3,3,1\n4,3,1\n1,1,-1\n"


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=refuse)

    @property
    def words(self):
        return " ".join(self.out.split())


@pytest.fixture
def run(capfd, monkeypatch, tmp_path):
    """Run the command's entry point in a folder that holds `hang.csv` and the given files."""
    monkeypatch.chdir(tmp_path)

    def command(line, files=()):
        for name, content in {"hang.csv": LI_HANG, **dict(files)}.items():
            (tmp_path / name).write_text(content, encoding="utf-8")
        arguments = line.split() if isinstance(line, str) else line
        monkeypatch.setattr(sys, "argv", ["svmdsl", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Ran(stopped.value.code, *capfd.readouterr())

    return command
