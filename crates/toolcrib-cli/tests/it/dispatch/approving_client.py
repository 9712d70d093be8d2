"""Approves one edit and declines another with the official client. Arguments: a URL and a token, or a command."""

import asyncio
import sys

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult


def transport(first, *rest):
    if first.startswith("http://"):
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"}, trust_env=False, timeout=300)
        return streamable_http_client(first, http_client=http)
    return stdio_client(StdioServerParameters(command=first, args=list(rest)))


async def person(_context, params):
    assert "-one" in params.message, params.message
    if "+good" in params.message:
        return ElicitResult(action="accept", content={"decision": "once"})
    return ElicitResult(action="accept", content={"decision": "no", "reason": "too rash"})


async def main():
    for mode in ["auto", "legacy"]:
        async with Client(transport(*sys.argv[1:]), mode=mode, elicitation_callback=person) as client:
            for word in ["rash", "good"]:
                result = await client.call_tool("edit_file", {"path": mode, "old_string": "one", "new_string": word})
                print(client.protocol_version, word, bool(result.is_error), result.content[0].text.splitlines()[0])


asyncio.run(main())
