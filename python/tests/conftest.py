import os
import time
from pathlib import Path

import pytest

from toolcrib import Toolbox

CHECKOUT = Path(__file__).resolve().parents[2]
os.environ.setdefault("TOOLCRIB_BIN", str(CHECKOUT / "target/debug/toolcrib"))
CONFINED = {"enable_exec_tools": True, "shell": "confined"}


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/app.py").write_text("retries = 3  # TODO\n")
    (tmp_path / "decoy").write_text("outside\n")
    return tmp_path.resolve() / "project"


@pytest.fixture
def tools(root):
    with Toolbox(root, **CONFINED) as tools:
        yield tools


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
