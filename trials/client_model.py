"""A scripted model on loopback, which speaks the three APIs that the real clients use.

Each request that offers tools takes the script's next step. A client's other requests, such as for a title, get a fixed
answer. The model keeps every request, so a trial can check what a client showed it.
"""

from __future__ import annotations

import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Union

Json = dict[str, Any]

LAST_WORDS = "All done."
# It has each field that some client expects of an answer that it asks for on the side.
SIDE_ANSWER = json.dumps(
    {"title": "Test", "complexity_reasoning": "x", "complexity_score": 90, "reasoning": "x", "next_speaker": "user"}
)


@dataclass(frozen=True)
class Call:
    """A call of one of the client's tools. Text in place of arguments is the input of a freeform tool."""

    name: str
    arguments: Mapping[str, Any] | str
    namespace: str | None = None


@dataclass(frozen=True)
class Toolcrib:
    """A call of one of toolcrib's tools, under whatever name the client gave it."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


# A function plays the person, or looks at the disk, between two calls.
Step = Union[Call, Toolcrib, Callable[[], object]]


def offered(request: Json) -> Iterator[tuple[str | None, str]]:
    """The namespace and the name of each tool in a request of any of the APIs."""
    tools = list(request.get("tools") or [])
    for item in request.get("input") or []:
        if isinstance(item, dict) and item.get("type") in ("additional_tools", "tool_search_output"):
            tools += item.get("tools", [])
    for tool in tools:
        members = tool.get("functionDeclarations") or tool.get("tools")
        for member in members or [tool]:
            yield (tool.get("name") if members else None), member.get("name") or member.get("type")


def as_offered(step: Toolcrib, request: Json) -> Call:
    for namespace, name in offered(request):
        if re.fullmatch(rf".*toolcrib_*{step.tool}", f"{namespace or ''}{name}"):
            return Call(name, step.arguments, namespace)
    # Codex's code mode offers a server's tools as functions of its one tool.
    if ("functions", "exec") in offered(request):
        return Call("exec", f"text(await tools.mcp__toolcrib__{step.tool}({json.dumps(step.arguments)}))")
    return Call(f"mcp__toolcrib__{step.tool}", step.arguments)


def messages_reply(request: Json, said: Call | str, number: int) -> Json | list[Json]:
    """In Anthropic's Messages API."""
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request["model"], "usage": usage}
    if not request.get("stream"):
        return {**message, "content": [{"type": "text", "text": str(said)}], "stop_reason": "end_turn"}

    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": said}
    if isinstance(said, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": said.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(said.arguments)}
    stop_reason = "tool_use" if isinstance(said, Call) else "end_turn"
    return [
        {"type": "message_start", "message": {**message, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses_reply(said: Call | str, number: int) -> list[Json]:
    """In OpenAI's Responses API."""
    item: Json = {"id": f"item_{number}"}
    if isinstance(said, str):
        item.update(type="message", role="assistant", content=[{"type": "output_text", "text": said}])
    else:
        item.update(call_id=f"call_{number}", name=said.name, status="completed")
        if said.namespace:
            item.update(namespace=said.namespace)
        if isinstance(said.arguments, str):
            item.update(type="custom_tool_call", input=said.arguments)
        else:
            item.update(type="function_call", arguments=json.dumps(said.arguments))

    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def gemini_reply(said: Call | str) -> Json:
    part: Json = {"text": said}
    if isinstance(said, Call):
        part = {"functionCall": {"name": said.name, "args": said.arguments}}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }


def tool_results(value: Any) -> Iterator[str]:
    """What a request says each earlier call returned, as JSON."""
    if isinstance(value, list):
        for item in value:
            yield from tool_results(item)
    elif isinstance(value, dict):
        if "functionResponse" in value or value.get("type") in RESULT_TYPES:
            yield json.dumps(value, ensure_ascii=False)
        else:
            yield from tool_results(list(value.values()))


RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")


class Model(ThreadingHTTPServer):
    """It serves for as long as its `with` block lasts."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._lock = threading.Lock()
        self._replies = 0
        self.play([])
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def play(self, steps: Sequence[Step]) -> None:
        """Forgets what has happened, and takes a new script."""
        self.steps = list(steps)
        self.requests: list[Json] = []
        self.first_request_at: float | None = None
        self.failure: Exception | None = None

    def results(self) -> list[str]:
        return list(tool_results(self.requests[-1]))

    def answer(self, path: str, request: Json) -> Json | list[Json]:
        if re.search("count_tokens|countTokens", path):
            return {"input_tokens": 10, "totalTokens": 10}

        with self._lock:
            self._replies = number = self._replies + 1
            is_on_the_side = not any(offered(request)) or (request.get("text") or {}).get("format")
            said = SIDE_ANSWER if is_on_the_side else self._next(request)

        if "/messages" in path:
            return messages_reply(request, said, number)
        if "/responses" in path:
            return responses_reply(said, number)
        return [gemini_reply(said)] if "stream" in path else gemini_reply(said)

    def _next(self, request: Json) -> Call | str:
        self.first_request_at = self.first_request_at or time.perf_counter()
        self.requests.append(request)
        while self.steps and not self.failure:
            step = self.steps.pop(0)
            if isinstance(step, Call):
                return step
            if isinstance(step, Toolcrib):
                return as_offered(step, request)
            try:
                step()
            except Exception as failure:
                self.failure = failure
        return LAST_WORDS


class Handler(BaseHTTPRequestHandler):
    server: Model

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.send(404, "application/json", "{}")

    def do_HEAD(self) -> None:
        self.send(404, "application/json", "")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        reply = self.server.answer(self.path, request)
        if isinstance(reply, dict):
            self.send(200, "application/json", json.dumps(reply))
        else:
            self.send(200, "text/event-stream", "".join(map(as_event, reply)))

    def send(self, status: int, content_type: str, body: str) -> None:
        data = body.encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def as_event(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
