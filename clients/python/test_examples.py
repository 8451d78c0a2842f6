"""The examples, run as a user runs them. Each checks its own results and fails if one is wrong."""

import os
import subprocess

import pytest

from conftest import ROOT, Server


@pytest.mark.parametrize(
    ("example", "last_line"),
    [("session_data.sh", "at 1461938400001 ms: nobody"), ("battle_history.py", "day 61: []")],
)
def test_example_runs_to_its_end(server: Server, example: str, last_line: str) -> None:
    environment = os.environ | {"EBBDB_ENDPOINT": server.endpoint}

    output = subprocess.check_output([ROOT / "examples" / example], env=environment, text=True, timeout=300)

    assert output.splitlines()[-1] == last_line
