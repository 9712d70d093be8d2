"""The types of arguments. Written by scripts/generate.py from the tools' definitions."""

from __future__ import annotations

from typing import Literal, TypedDict

Dialect = Literal[
    "mcp",
    "openai",
    "openai-strict",
    "openai-responses",
    "openai-responses-strict",
    "openai-responses-native",
    "anthropic",
    "anthropic-native",
    "gemini",
]
ErrorCode = Literal[
    "unknown_tool",
    "tool_disabled",
    "bad_arguments",
    "exec_disabled",
    "refused",
    "cancelled",
    "timeout",
    "too_large",
    "unavailable",
    "internal",
    "path_denied",
    "bad_path",
    "not_found",
    "already_exists",
    "binary_file",
    "bad_encoding",
    "io_error",
    "conflict",
    "ambiguous",
    "edit_failed",
    "no_change",
    "patch_failed",
    "bad_regex",
    "regex_timeout",
    "bad_query",
    "bad_expression",
    "bad_json",
    "bad_yaml",
    "bad_toml",
    "bad_csv",
    "bad_document",
    "command_denied",
    "too_many_processes",
    "sandbox_unavailable",
    "git_failed",
    "url_blocked",
    "http_error",
    "fetch_failed",
    "request_failed",
    "no_api_key",
    "search_failed",
    "tool_failed",
    "publish_refused",
    "step_limit",
    "model_failed",
]
RawOperation = Literal[
    "read_bytes",
    "read_lines",
    "search",
    "stat",
    "list",
    "write_bytes",
    "copy",
    "edit",
    "make_directory",
    "move",
    "remove",
    "run",
]


class _TodoWriteTodosItem(TypedDict):
    content: str


class TodoWriteTodosItem(_TodoWriteTodosItem, total=False):
    status: Literal["pending", "in_progress", "completed"]


class _MultiEditEditsItem(TypedDict):
    old_string: str
    new_string: str


class MultiEditEditsItem(_MultiEditEditsItem, total=False):
    replace_all: bool
