"""Tries one task in three forks at once, and merges the one whose tests pass: `python examples/best_of_three.py`.

It needs no model. In your own program, `attempt` would hand its fork to an agent.
"""

import asyncio
import tempfile
from pathlib import Path

from toolcrib import AsyncFork, AsyncToolbox

TESTS = """\
import unittest
from leap import is_leap

class Test(unittest.TestCase):
    def test_years(self):
        self.assertEqual([is_leap(year) for year in (1900, 2000, 2023, 2024)], [False, True, False, True])
"""
IDEAS = [
    "year % 4 == 0",
    "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)",
    "year % 4 == 0 and year % 100 != 0",
]


async def attempt(fork: AsyncFork, idea: str) -> bool:
    await fork.edit_file(path="leap.py", old_string="False", new_string=idea)
    passed = (await fork.shell(command="python3 -m unittest")).exit_code == 0
    print(f"{fork.name}: tests {'pass' if passed else 'fail'}")
    return passed


async def main(project: Path, state: Path) -> None:
    project.mkdir()
    (project / "leap.py").write_text("def is_leap(year):\n    return False\n")
    (project / "test_leap.py").write_text(TESTS)

    async with AsyncToolbox(project, profile="coding", state_dir=state) as tools:
        forks = [await tools.fork(f"try-{number}") for number in (1, 2, 3)]
        passed = await asyncio.gather(*map(attempt, forks, IDEAS))
        if any(passed):
            print(await forks[passed.index(True)].merge())
        for fork in forks:
            await fork.drop(force=True)
    print((project / "leap.py").read_text(), end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch, "project"), Path(scratch, "state")))
