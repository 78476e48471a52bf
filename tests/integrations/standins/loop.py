"""An agent loop with the method names, values and habits that MiroFlow and MiroThinker share."""

import asyncio
import json
import re
from types import SimpleNamespace

LONGEST_RESULT = 300
_CALL = re.compile(r"<server_name>(.*)</server_name><tool_name>(.*)</tool_name><arguments>(.*)</arguments>")


def use(server, tool, **arguments):
    names = f"<server_name>{server}</server_name><tool_name>{tool}</tool_name>"
    return f"Next.\n<use_mcp_tool>{names}<arguments>{json.dumps(arguments)}</arguments></use_mcp_tool>"


class Client:
    model_name = "scripted"

    def __init__(self, replies):
        self.replies, self.prompts = list(replies), []

    async def respond(self, history):
        self.prompts.append(json.dumps(history))
        await asyncio.sleep(0)
        choice = SimpleNamespace(index=0, message=SimpleNamespace(content=self.replies.pop(0)))
        return SimpleNamespace(choices=[choice], usage=SimpleNamespace(prompt_tokens=5, completion_tokens=3))


class ToolManager:
    def __init__(self, pages):
        self.pages, self.calls = pages, 0

    async def execute_tool_call(self, server_name, tool_name, arguments):
        if server_name != "web":
            return await self.execute_tool_call("web", tool_name, arguments)
        self.calls += 1
        await asyncio.sleep(0)
        names, page = {"server_name": server_name, "tool_name": tool_name}, self.pages[arguments["q"]]
        return {**names, "error": str(page)} if isinstance(page, Exception) else {**names, "result": page}


class OutputFormatter:
    def format_tool_result_for_user(self, tool_call_execution_result):
        result = tool_call_execution_result
        return {"type": "text", "text": result.get("result", f"Failed: {result.get('error')}")[:LONGEST_RESULT]}


class Loop:
    def __init__(self, client, tools):
        self.llm_client, self.output_formatter = client, OutputFormatter()
        self.main_agent_tool_manager, self.sub_agent_tool_managers = tools, {"agent-worker": tools}

    async def run_sub_agent(self, sub_agent_name, task_description):
        return await self.converse(task_description)

    async def converse(self, opening):
        history = [{"role": "user", "content": opening}]
        while call := _CALL.search(said := (await self.ask(history)).choices[0].message.content):
            server, tool, arguments = call[1], call[2], json.loads(call[3])
            try:
                if server.startswith("agent-"):
                    outcome = {"result": await self.run_sub_agent(server, self.subtask(arguments))}
                else:
                    outcome = await self.main_agent_tool_manager.execute_tool_call(server, tool, arguments)
            except Exception as error:
                outcome = {"error": repr(error)}
            if outcome.get("result") == "":
                continue  # The turn is rolled back.
            shown = self.output_formatter.format_tool_result_for_user({"tool_name": tool, **outcome})
            history += [{"role": "assistant", "content": said}, {"role": "user", "content": [shown]}]
        return said


def box_in(text):
    return "".join(re.findall(r"\\boxed\{(.*?)\}", text)[-1:])
