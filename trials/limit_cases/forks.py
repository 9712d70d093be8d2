"""Limits on forks, as a model meets them through `task` and `forks`."""

from __future__ import annotations

from .attempt import Attempt, Pace, case
from .peers import model, turn


@case("A fork's name")
def name(t: Attempt) -> None:
    model(t, lambda _: turn("done"))
    t.ok("task", prompt="go", fork="n" * t.value())
    t.past([f"up to {t.value()} letters"], "task", prompt="go", fork="n" * (t.value() + 1))


@case("A file that is merged by lines", Pace.SPENDS)
def merged_by_lines(t: Attempt) -> None:
    middle = ("x" * 1023 + "\n") * (t.value() // 1024)
    t.write("large", f"first\n{middle}last\n")
    edit = ("edit_file", {"path": "large", "old_string": "first", "new_string": "fork"})
    model(t, lambda results: turn("done") if results else turn(calls=[edit]))
    t.ok("task", prompt="go", fork="one")
    t.write("large", f"first\n{middle}parent\n")
    t.past(["large: .* cannot be merged by lines", "Update the fork"], "forks", action="merge", name="one")
