"""A server on the official SDK with the tools that the conformance scenarios call, less their prefix."""

import asyncio
from typing import Annotated

from mcp.server.lowlevel import Server
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import (
    AudioContent,
    CallToolResult,
    EmbeddedResource,
    ImageContent,
    ListToolsResult,
    TextContent,
    TextResourceContents,
    Tool,
)
from pydantic import Field

TEXT = TextContent(text="This is a simple text response for testing.")
IMAGE = ImageContent(data="iVBORw0KGgo=", mime_type="image/png")
RESOURCE = EmbeddedResource(resource=TextResourceContents(uri="test://note", mime_type="text/plain", text="A note."))
CONTENTS = {
    "simple_text": [TEXT],
    "image_content": [IMAGE],
    "audio_content": [AudioContent(data="UklGRg==", mime_type="audio/wav")],
    "embedded_resource": [RESOURCE],
    "multiple_content_types": [TEXT, IMAGE, RESOURCE],
    "logging_tool": [TEXT],
    "streaming_elicitation": [TEXT],
}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": {"type": "string"}}}},
    "properties": {"address": {"$ref": "#/$defs/address"}, "phone": {"type": "string"}, "email": {"type": "string"}},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


def error_handling() -> str:
    raise ToolError("This tool always fails.")


async def tool_with_progress(context: Context) -> str:
    for done in (0, 50, 100):
        await context.report_progress(done, 100, "Text that nobody has checked.")
        await asyncio.sleep(0.05)
    return "Done."


def custom_headers(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


def _answering(content):
    def answer() -> CallToolResult:
        return CallToolResult(content=content)

    return answer


TOOLS = {name: _answering(content) for name, content in CONTENTS.items()}
TOOLS |= {tool.__name__: tool for tool in (error_handling, tool_with_progress, custom_headers)}


def build():
    server = MCPServer("conformance", log_level="WARNING")
    for name, function in TOOLS.items():
        server.add_tool(function, name, description=f"The tool {name}.")
    return server


def build_with_schema():
    """Its tool's name has another prefix."""

    async def list_tools(context, params):
        return ListToolsResult(tools=[Tool(name="schema_2020_12_tool", description="A tool.", input_schema=SCHEMA)])

    return Server("schemas", on_list_tools=list_tools)


if __name__ == "__main__":
    build().run()
