"""The official Python SDK's client: python_client.py MCP_URL [METADATA_DOCUMENT_URL].

Each line of input is a tool call. Each line of output is {"open": url}, {"text": result} or {"error": why}.
"""

import asyncio
import json
import sys

from mcp import Client
from mcp.client.oauth import BrowserAuth


def say(**event):
    print(json.dumps(event), flush=True)


async def open_url(url):
    say(open=url)


async def main(url, document=None):
    auth = BrowserAuth("Python SDK", client_metadata_url=document, open_url=open_url)
    async with Client(url, auth=auth) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            try:
                result = await client.call_tool(**json.loads(line))
            except Exception as error:
                say(error=repr(error))
            else:
                say(**{"error" if result.is_error else "text": result.content[0].text})


asyncio.run(main(*sys.argv[1:]))
