"""Small fictional records in each format."""

import json
from dataclasses import replace

from drift_otel import judges
from drift_otel.engine.audit import audit
from drift_otel.readers.traces.spans import RawSpan

QUESTION = "In what year did the Orlen Lighthouse open?"
SOURCE = "The Orlen Lighthouse opened in 1874. Its first keeper was Maren Voss."
RIGHT = "The Orlen Lighthouse opened in 1874."
WRONG = "The Orlen Lighthouse opened in 1921."
QUERY = '{"query": "Orlen Lighthouse opening"}'
TASK = "Find when the Orlen Lighthouse opened."
TRACE = "ab" * 16
SUMMARY_REQUEST = "This is a direct instruction to you (the assistant), not the result of a tool call.\n\nSum up."


def report_on(run):
    return audit(run, judges.create("rules"))


def outline(run):
    """Whose words are whose, without the model's own turns."""
    return [(step.kind, step.agent, step.output) for step in run.steps if step.kind != "llm"]


def call(name="search", arguments=QUERY, call_id="c1"):
    calls = [{"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def user(content):
    return {"role": "user", "content": content}


def said(content):
    return {"role": "assistant", "content": content}


def returned(content, call_id="c1"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def chat_log(answer=RIGHT, run_id="one", source=SOURCE):
    return {"id": run_id, "messages": [user(QUESTION), call(), returned(source), said(answer)]}


def written(server, tool, arguments):
    tags = f"<server_name>{server}</server_name><tool_name>{tool}</tool_name><arguments>{arguments}</arguments>"
    return said(f"Let me look.\n<use_mcp_tool>{tags}</use_mcp_tool>")


def miro_histories(answer=RIGHT):
    """The messages of a MiroFlow main agent, and of its sub-agent."""
    guidance = "\n\nYour task is to comprehensively address the question by searching. A hint: it was 1921."
    main = [
        user(f"[msg_0123abcd] {QUESTION}{guidance}"),
        written("agent-worker", "execute_subtask", json.dumps({"subtask": TASK})),
        user(f"[msg_1123abcd] {answer}"),
        said("That settles it."),
        user(f"[msg_2123abcd] {SUMMARY_REQUEST}"),
        said(f"{answer}\n\n\\boxed{{{answer[-5:-1]}}}"),
    ]
    worker = [
        user(f"[msg_3123abcd] {TASK}"),
        written("tool-searching", "google_search", QUERY),
        user(f"[msg_4123abcd] {SOURCE}\n\n-----------------\n\n{SUMMARY_REQUEST}"),
        said(answer),
    ]
    return main, worker


def task_log(answer=RIGHT, **fields):
    main, worker = miro_histories(answer)
    box = answer[-5:-1]
    return {
        "status": "completed",
        "task_id": "task-1",
        "ground_truth": "GOLD-ANSWER",
        "final_boxed_answer": box,
        "main_agent_message_history": {
            "message_history": [*main, said(f"LLM extracted final answer:\n\\boxed{{{box}}}")]
        },
        "sub_agent_message_history_sessions": {"agent-worker_1": {"message_history": worker}},
        **fields,
    }


def span(number, parent, start, end, attributes=None, name="work", **fields):
    parent_id = f"{parent:016x}" if parent else ""
    return RawSpan(TRACE, f"{number:016x}", parent_id, name, start * 1000, end * 1000, attributes or {}, **fields)


def parts(*listed):
    """OpenAI messages as the GenAI conventions spell them."""

    def spelled(message):
        if message["role"] == "tool":
            return [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
        calls = [{"type": "tool_call", "id": c["id"], **c["function"]} for c in message.get("tool_calls", [])]
        return calls or [{"type": "text", "content": message["content"]}]

    return json.dumps([{"role": message["role"], "parts": spelled(message)} for message in listed])


def flattened(prefix, listed, inner="", call_prefix="", function_prefix=""):
    found = {}
    for index, message in enumerate(listed):
        at = f"{prefix}.{index}.{inner}"
        found |= {at + key: message[key] for key in ("role", "content", "tool_call_id") if message.get(key)}
        for number, made in enumerate(message.get("tool_calls", [])):
            found[f"{at}tool_calls.{number}.{call_prefix}id"] = made["id"]
            found |= {f"{at}tool_calls.{number}.{function_prefix}{k}": v for k, v in made["function"].items()}
    return found


class GenAI:
    @staticmethod
    def agent(name, task, output):
        content = {"gen_ai.input.messages": parts(user(task)), "gen_ai.output.messages": parts(said(output))}
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **content}

    @staticmethod
    def llm(prompt, reply):
        content = {"gen_ai.input.messages": parts(*prompt), "gen_ai.output.messages": parts(reply)}
        return {"gen_ai.operation.name": "chat", **content}

    @staticmethod
    def tool(name, arguments, result):
        content = {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}
        return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, **content}


class OpenInference:
    @staticmethod
    def agent(name, task, output):
        return {"openinference.span.kind": "AGENT", "agent.name": name, "input.value": task, "output.value": output}

    @staticmethod
    def llm(prompt, reply):
        names = "message.", "tool_call.", "tool_call.function."
        content = flattened("llm.input_messages", prompt, *names) | flattened("llm.output_messages", [reply], *names)
        return {"openinference.span.kind": "LLM", **content}

    @staticmethod
    def tool(name, arguments, result):
        return {"openinference.span.kind": "TOOL", "tool.name": name, "input.value": arguments, "output.value": result}


class OpenLLMetry:
    @staticmethod
    def agent(name, task, output):
        return OpenLLMetry.tool(name, json.dumps({"task": task}), output) | {"traceloop.span.kind": "agent"}

    @staticmethod
    def llm(prompt, reply):
        return (
            {"llm.request.type": "chat"} | flattened("gen_ai.prompt", prompt) | flattened("gen_ai.completion", [reply])
        )

    @staticmethod
    def tool(name, arguments, result):
        return {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": name,
            "traceloop.entity.input": json.dumps({"args": [], "kwargs": json.loads(arguments)}),
            "traceloop.entity.output": json.dumps(result),
        }


DIALECTS = [GenAI, OpenInference, OpenLLMetry]


def delegating_trace(dialect=GenAI, answer=RIGHT):
    """A main agent asks a researcher, through a tool, and the researcher searches."""
    task = json.dumps({"task": TASK})
    asking = call("research", task, "c0")
    return [
        span(1, 0, 1, 100, name="POST /ask"),
        span(2, 1, 2, 90, dialect.agent("lead", QUESTION, answer)),
        span(3, 2, 3, 10, dialect.llm([user(QUESTION)], asking)),
        span(4, 2, 11, 70, dialect.tool("research", task, answer)),
        span(5, 4, 12, 69, dialect.agent("researcher", TASK, answer)),
        span(6, 5, 13, 20, dialect.llm([user(TASK)], call())),
        span(7, 5, 21, 30, dialect.tool("search", QUERY, SOURCE)),
        span(8, 5, 31, 40, dialect.llm([user(TASK), call(), returned(SOURCE)], said(answer))),
        span(9, 2, 71, 80, dialect.llm([user(QUESTION), asking, returned(answer, "c0")], said(answer))),
    ]


def smolagents_trace(answer=WRONG):
    """A code agent prints a report, and a harness has a model restate the result."""
    wrapped = (
        "You're a helpful agent named 'finder'.\nYou have been submitted this task by your manager.\n---\n"
        f"Task:\n{TASK}\n---\nYou're helping your manager solve a wider task: say much."
    )
    printed = (
        f"Execution logs:\nReport: Here is the final answer from your managed agent 'finder':\n{answer}\n\n"
        f"For more detail, find below a summary of this agent's work:\n"
        f"<summary_of_work>\n{answer}\n</summary_of_work>\n"
        f"Last output from code snippet:\n{answer}"
    )
    code = "```py\nfound = finder(task)\nprint('Report:', found)\nfinal_answer(found)\n```"

    def run(task):
        given = {"input.value": json.dumps({"task": task, "stream": False}), "output.value": answer}
        return {"openinference.span.kind": "AGENT", "smolagents.max_steps": 5, **given}

    def step(output):
        return {"openinference.span.kind": "CHAIN", "output.value": output}

    llm, searched = OpenInference.llm, json.dumps({"args": [], "kwargs": json.loads(QUERY)})
    return [
        span(1, 0, 1, 100),
        span(2, 1, 2, 90, run(QUESTION), "CodeAgent.run"),
        span(3, 2, 3, 5, llm([user(f"Make a plan. Known facts: {answer}")], said("1. Ask the finder."))),
        span(4, 2, 6, 89, step(printed), "Step 1"),
        span(5, 4, 7, 10, llm([user(QUESTION)], said(code))),
        span(6, 4, 11, 70, run(wrapped), "ToolCallingAgent.run"),
        span(7, 6, 12, 40, step(SOURCE), "Step 1"),
        span(8, 7, 13, 20, llm([user(wrapped)], call())),
        span(9, 7, 21, 30, OpenInference.tool("search", searched, SOURCE)),
        span(10, 4, 71, 72, OpenInference.tool("final_answer", json.dumps({"args": [answer], "kwargs": {}}), answer)),
        span(11, 1, 91, 99, llm([user(f"Restate: {answer}")], said(f"FINAL ANSWER: {answer[-5:-1]}"))),
    ]


def bare_calls(history, dialect=GenAI, times=None, first=1):
    """A conversation as a client's instrumentor records it: each call a trace of its own."""
    turns = [index for index, message in enumerate(history) if message["role"] == "assistant"]
    times = times or [10 * (n + 1) for n in range(len(turns))]
    return [
        replace(span(number, 0, at, at + 1, dialect.llm(history[:turn], history[turn])), trace_id=f"{number:032x}")
        for number, (turn, at) in enumerate(zip(turns, times, strict=True), first)
    ]


def otlp(spans):
    def value(given):
        return {"intValue": str(given)} if isinstance(given, int) else {"stringValue": given}

    listed = [
        {
            "traceId": s.trace_id,
            "spanId": s.span_id,
            "parentSpanId": s.parent_id,
            "name": s.name,
            "startTimeUnixNano": str(s.start_ns),
            "endTimeUnixNano": str(s.end_ns),
            "attributes": [{"key": key, "value": value(given)} for key, given in s.attributes.items()],
        }
        for s in spans
    ]
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": listed}]}]}


def jaeger(spans):
    listed = [
        {
            "traceID": s.trace_id,
            "spanID": s.span_id,
            "operationName": s.name,
            "references": [{"refType": "CHILD_OF", "spanID": s.parent_id}] if s.parent_id else [],
            "startTime": s.start_ns // 1000,
            "duration": (s.end_ns - s.start_ns) // 1000,
            "tags": [{"key": key, "value": given} for key, given in s.attributes.items()],
            "processID": "p1",
        }
        for s in spans
    ]
    return {"data": [{"traceID": TRACE, "spans": listed, "processes": {"p1": {"serviceName": "shop"}}}]}


def anthropic_log(answer=RIGHT):
    return {
        "system": "Be brief.",
        "messages": [
            user(QUESTION),
            said([{"type": "tool_use", "id": "t1", "name": "search", "input": json.loads(QUERY)}]),
            user([{"type": "tool_result", "tool_use_id": "t1", "content": [{"type": "text", "text": SOURCE}]}]),
            said([{"type": "thinking", "thinking": "Or was it 1921?"}, {"type": "text", "text": answer}]),
        ],
    }


def responses_log(answer=RIGHT):
    made = {"type": "function_call", "call_id": "c1", "name": "search", "arguments": QUERY}
    sent = [
        user(QUESTION),
        {"type": "reasoning"},
        made,
        {"type": "function_call_output", "call_id": "c1", "output": SOURCE},
    ]
    return {"request": {"input": sent}, "response": {"output": [said([{"type": "output_text", "text": answer}])]}}


FORMATS = {
    "openai": chat_log,
    "responses": responses_log,
    "anthropic": anthropic_log,
    "miroflow": task_log,
    "genai": lambda answer: otlp(delegating_trace(GenAI, answer)),
    "openinference": lambda answer: otlp(delegating_trace(OpenInference, answer)),
    "openllmetry": lambda answer: otlp(delegating_trace(OpenLLMetry, answer)),
    "smolagents": lambda answer: otlp(smolagents_trace(answer)),
    "bare calls": lambda answer: otlp(bare_calls(chat_log(answer)["messages"])),
    "jaeger": lambda answer: jaeger(delegating_trace(GenAI, answer)),
}


def save(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path
