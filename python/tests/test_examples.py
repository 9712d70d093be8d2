import os
import subprocess
import sys

import pytest
from conftest import CHECKOUT


@pytest.mark.parametrize("framework", ["pydantic_ai", "deepagents", "openai_agents"])
def test_the_agent_fixes_and_runs_the_script_and_undo_takes_it_back(framework):
    example = [sys.executable, CHECKOUT / f"examples/with_{framework}.py"]
    printed = subprocess.check_output(example, env={**os.environ, "PYTHONPATH": str(CHECKOUT / "python")}, text=True)
    seen, after = printed.split("After undo:")
    assert "Hello" in seen and "error" not in seen
    assert after.strip() == "echo Helo"


def test_the_fork_whose_tests_pass_is_merged():
    example = [sys.executable, CHECKOUT / "examples/best_of_three.py"]
    printed = subprocess.check_output(example, env={**os.environ, "PYTHONPATH": str(CHECKOUT / "python")}, text=True)
    assert (printed.count("tests fail"), printed.count("tests pass")) == (2, 1)
    assert printed.endswith("return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)\n")
