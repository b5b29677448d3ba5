"""The sample server on the Python SDK, which speaks the legacy era."""

from mcp.server.fastmcp import Context, FastMCP
from pydantic import BaseModel

server = FastMCP("python-sample")


class Visitor(BaseModel):
    who: str


@server.tool()
async def add(a: int, b: int, ctx: Context) -> int:
    await ctx.report_progress(1)
    return a + b


@server.tool()
async def greet(ctx: Context) -> str:
    answer = await ctx.elicit("Who?", Visitor)
    return f"Hello, {answer.data.who}"


@server.resource("note://today")
def note() -> str:
    return "A note."


@server.prompt()
def review() -> str:
    return "Review this."


server.run()
