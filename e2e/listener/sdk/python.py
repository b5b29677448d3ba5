"""A client on the Python SDK, which does as typescript.js does: python.py URL TOKEN."""

import asyncio
import sys

import httpx
from mcp import ClientSession, types
from mcp.client.streamable_http import streamable_http_client


async def answer(_context, _params):
    return types.ElicitResult(action="accept", content={"who": "me"})


async def report(progress, _total, _message):
    print("progress", int(progress), flush=True)


async def main(url, token):
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=90) as http,
        streamable_http_client(url, http_client=http) as (read, write, _),
        ClientSession(read, write, elicitation_callback=answer) as session,
    ):

        async def call(name, arguments):
            result = await session.call_tool(name, arguments, progress_callback=report)
            print(result.content[0].text, flush=True)

        await session.initialize()
        await session.list_tools()
        await call("a__progress", {"then": "reported"})
        await call("a__ask", {})
        print("waiting", flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        await call("a__echo", {"text": "still here"})


asyncio.run(main(*sys.argv[1:]))
