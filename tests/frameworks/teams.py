"""The same supervisor and researcher in each framework.

`ask` gives what the framework returns, `text` the answer in that, and `stream` adds what is shown to a list.
"""

import os

from pydantic import BaseModel

import drift_otel as drift
from tests.integrations.team import LEADER, search


class Finding(BaseModel):
    summary: str


class LangChain:
    withheld = drift.Blocked

    def __init__(self, gate=None, typed=False, search=search):
        from langchain.agents import create_agent
        from langchain.agents.structured_output import ToolStrategy
        from langchain_core.tools import tool
        from langchain_openai import ChatOpenAI
        from langgraph.checkpoint.memory import InMemorySaver

        from drift_otel.adapters.langchain import DriftMiddleware

        model = ChatOpenAI(model="scripted", max_retries=0)
        worker = create_agent(model, [search], name="researcher")

        @tool(LEADER)
        def consult(task: str) -> str:
            """Asks the researcher."""
            return f"Researcher says: {worker.invoke({'messages': [('user', task)]})['messages'][-1].content}"

        middleware, shape = [DriftMiddleware(gate)] if gate else [], ToolStrategy(Finding) if typed else None
        self.agent = create_agent(
            model, [consult], middleware=middleware, response_format=shape, checkpointer=InMemorySaver()
        )

    def given(self, question, session=None):
        return {"messages": [("user", question)]}, {"configurable": {"thread_id": session or os.urandom(8).hex()}}

    async def ask(self, question, session=None):
        return await self.agent.ainvoke(*self.given(question, session))

    def text(self, result):
        return result["messages"][-1].content

    async def stream(self, question, shown):
        async for chunk, _ in self.agent.astream(*self.given(question), stream_mode="messages"):
            shown.append(chunk.text)


class AgentsSDK:
    def __init__(self, gate=None, typed=False, search=search):
        import agents
        import openai

        from drift_otel.adapters.openai_agents import DriftGuardrail

        self.sdk, self.sessions = agents, {}
        self.withheld = agents.OutputGuardrailTripwireTriggered if gate else drift.Blocked
        model = agents.OpenAIChatCompletionsModel("scripted", openai.AsyncOpenAI(max_retries=0))
        worker = agents.Agent("researcher", model=model, tools=[agents.function_tool(search)])
        self.agent = agents.Agent(
            "supervisor",
            model=model,
            tools=[worker.as_tool(LEADER, "Asks the researcher.")],
            output_guardrails=[DriftGuardrail(gate)] if gate else [],
            output_type=Finding if typed else None,
        )

    async def ask(self, question, session=None):
        store = session and self.sessions.setdefault(session, self.sdk.SQLiteSession(session))
        return await self.sdk.Runner.run(self.agent, question, session=store)

    def text(self, result):
        return result.final_output

    async def stream(self, question, shown):
        async for event in self.sdk.Runner.run_streamed(self.agent, question).stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                shown.append(event.data.delta)


class PydanticAI:
    withheld = drift.Blocked

    def __init__(self, gate=None, typed=False, search=search):
        from pydantic_ai import Agent
        from pydantic_ai.models.openai import OpenAIChatModel

        from drift_otel.adapters.pydantic_ai import DriftValidator

        model, self.histories = OpenAIChatModel("scripted"), {}
        worker = Agent(model, name="researcher", tools=[search])
        capabilities = [DriftValidator(gate)] if gate else []
        self.agent = Agent(model, name="supervisor", capabilities=capabilities, output_type=Finding if typed else str)

        @self.agent.tool_plain(name=LEADER)
        async def consult(task: str) -> dict:
            """Asks the researcher."""
            return {"report": (await worker.run(task)).output}

    async def ask(self, question, session=None):
        result = await self.agent.run(question, conversation_id=session, message_history=self.histories.get(session))
        self.histories[session] = session and result.all_messages()
        return result

    def text(self, result):
        return result.output

    async def stream(self, question, shown):
        async with self.agent.run_stream(question) as result:
            async for piece in result.stream_text(delta=True):
                shown.append(piece)


class ADK:
    withheld = drift.Blocked

    def __init__(self, gate=None, typed=False, search=search):
        from google.adk.agents import LlmAgent
        from google.adk.apps import App
        from google.adk.models.lite_llm import LiteLlm
        from google.adk.runners import InMemoryRunner
        from google.adk.tools.agent_tool import AgentTool

        from drift_otel.adapters.adk import DriftPlugin

        model = LiteLlm(model="openai/scripted")
        worker = LlmAgent(name=LEADER, model=model, tools=[search])
        agent = LlmAgent(
            name="supervisor", model=model, tools=[AgentTool(worker)], output_schema=Finding if typed else None
        )
        self.runner = InMemoryRunner(
            app=App(name="team", root_agent=agent, plugins=[DriftPlugin(gate)] if gate else [])
        )

    async def ask(self, question, session=None):
        return await self.runner.run_debug(question, session_id=session or os.urandom(8).hex(), quiet=True)

    def text(self, result):
        return result[-1].content.parts[0].text

    async def stream(self, question, shown):
        from google.adk.agents.run_config import RunConfig, StreamingMode
        from google.genai import types

        session = await self.runner.session_service.create_session(app_name="team", user_id="user")
        asked, config = types.UserContent(question), RunConfig(streaming_mode=StreamingMode.SSE)
        async for event in self.runner.run_async(
            user_id="user", session_id=session.id, new_message=asked, run_config=config
        ):
            shown += [part.text for part in event.content.parts if part.text and event.partial]


TEAMS = [LangChain, AgentsSDK, PydanticAI, ADK]
