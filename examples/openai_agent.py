"""An OpenAI model analyses a spreadsheet and draws a chart: `python openai_agent.py sales.xlsx`."""

import os
import sys
import uuid
from pathlib import Path
from typing import Any

from openai import OpenAI

from toolbelt import Client

MODEL = os.environ.get("MODEL", "gpt-6-sol")
spreadsheet = Path(sys.argv[1])
task = f"Summarise the spreadsheet {spreadsheet.name!r}, and save a chart of it as outputs/chart.png."

openai = OpenAI()
workspace = f"analysis-{uuid.uuid4()}"
with Client(workspace_id=workspace, wait_for_approval=True) as belt:
    belt.put_file(spreadsheet)
    tools = belt.tool_definitions("openai-responses", "code_execution", "bash")
    items: list[Any] = [{"role": "user", "content": task}]
    try:
        for _ in range(20):
            response = openai.responses.create(model=MODEL, tools=tools, input=items)
            if not (replies := belt.answer(response)):
                break
            items += [*response.output, *replies]
        print(response.output_text)
        belt.get_file("outputs/chart.png", "chart.png")
    finally:
        belt.delete_workspace(workspace)
