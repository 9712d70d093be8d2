"""Limits on subagents and their model."""

from __future__ import annotations

from support import reply, require

from .attempt import Attempt, Pace, case
from .peers import Door, Page, model, turn

THINK = ("think", {"thought": "x"})


@case("Model turns in a task")
def steps(t: Attempt) -> None:
    needed = t.value()
    t.settings["tools"] = ["agents", "utilities"]
    model(t, lambda results: turn(calls=[THINK]) if len(results) + 1 < needed else turn("done"))
    t.ok("task", prompt="go")
    needed += 1
    t.past(["max_steps", "smaller task"], "task", prompt="go")


@case("Calls in a model's turn")
def calls(t: Attempt) -> None:
    model(t, lambda results: turn("\n".join(results)) if results else turn(calls=[THINK] * (t.value() + 1)))
    words = [f"^(Recorded.\n){{{t.value()}}}error.{t.row.code}", f"at most {t.value()} calls", "send it again"]
    with t.measured():
        t.expect(t.call("task", prompt="go"), None, words)


@case("Subagents at work in a session")
def working(t: Attempt) -> None:
    door = Door(t)
    model(t, lambda _: door.hold(turn("done")))
    with t.measured():
        answers = [t.server.send("task", prompt="go")[1] for _ in range(t.value() + 1)]
        door.open_after(t.value())
        require(all(reply(answer).code is None for answer in answers), "a task that waited failed")


@case("Subagents defined in a session")
def defined(t: Attempt) -> None:
    t.settings["tools"] = ["agents", "calculator"]
    model(t, lambda _: turn("done"))
    for number in range(t.value()):
        t.ok("create_subagent", name=f"s{number}", prompt="p")
    t.past([f"at most {t.value()}", "`task`"], "create_subagent", name="more", prompt="p")


@case("A model's reply")
def reply_size(t: Attempt) -> None:
    size = t.value() - 1000
    model(t, lambda _: turn("x" * size))
    t.ok("task", prompt="go")
    size = t.value() + 1
    t.past([t.row.written, "smaller parts"], "task", prompt="go")


@case("A model's time for a turn", Pace.WAITS, long_only=True)
def turn_time(t: Attempt) -> None:
    door = Door(t)
    model(t, lambda _: door.hold(turn("late")))
    with t.lasting(t.value()):
        t.past([t.row.written, "smaller"], "task", prompt="go")


@case("Retries of a busy model")
def retries(t: Attempt) -> None:
    count, longest = t.figures
    wait = 0
    model(t, lambda _: Page(status=429, headers={"Retry-After": str(wait)}))
    t.past([f"tried {count + 1} times", "again later"], "task", prompt="go")
    wait = longest + 1
    t.past([f"at most {longest} s", "try again"], "task", prompt="go")
