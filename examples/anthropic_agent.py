"""Claude analyses a spreadsheet and draws a chart: `python anthropic_agent.py sales.xlsx`."""

import os
import sys
import uuid
from pathlib import Path

from anthropic import Anthropic
from anthropic.types import MessageParam

from toolbelt import Client

MODEL = os.environ.get("MODEL", "claude-sonnet-5-6")
spreadsheet = Path(sys.argv[1])
task = f"Summarise the spreadsheet {spreadsheet.name!r}, and save a chart of it as outputs/chart.png."

claude = Anthropic()
workspace = f"analysis-{uuid.uuid4()}"
with Client(workspace_id=workspace, wait_for_approval=True) as belt:
    belt.put_file(spreadsheet)
    tools = belt.tool_definitions("anthropic", "code_execution", "bash")
    messages: list[MessageParam] = [{"role": "user", "content": task}]
    try:
        for _ in range(20):
            response = claude.messages.create(model=MODEL, max_tokens=4096, tools=tools, messages=messages)
            if not (replies := belt.answer(response)):
                break
            messages += [{"role": "assistant", "content": response.content}, *replies]
        print(*(block.text for block in response.content if block.type == "text"))
        belt.get_file("outputs/chart.png", "chart.png")
    finally:
        belt.delete_workspace(workspace)
