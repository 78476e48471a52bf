"""One fictional run, as each maker's library or back end writes it."""

import json
from datetime import UTC, datetime

from tests.readers import samples
from tests.readers.samples import QUERY, QUESTION, RIGHT, SOURCE, call, otlp, returned, said, span, user

ARGUMENTS = json.loads(QUERY)


def at(second):
    return datetime.fromtimestamp(1_772_445_600 + second, UTC).isoformat()


def gemini(answer=RIGHT):
    contents = [
        {"parts": [{"text": QUESTION}]},
        {"role": "model", "parts": [{"functionCall": {"name": "search", "args": ARGUMENTS}, "thoughtSignature": "x"}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "search", "response": {"result": SOURCE}}}]},
    ]
    reply = {"role": "model", "parts": [{"text": "Or was it 1950?", "thought": True}, {"text": answer}]}
    return {"request": {"contents": contents}, "response": {"candidates": [{"content": reply}]}}


def adk_session(answer=RIGHT):
    log = gemini(answer)
    asked, *rest = [*log["request"]["contents"], log["response"]["candidates"][0]["content"]]
    events = [{"author": "user", "content": asked}, *({"author": "guide", "content": content} for content in rest)]
    streamed = {"author": "guide", "partial": True, "content": {"parts": [{"text": "The"}]}}
    return {"id": "s", "appName": "guide", "events": [*events, streamed, {"author": "guide", "actions": {}}]}


def bedrock(answer=RIGHT):
    made = {"toolUse": {"toolUseId": "c1", "name": "search", "input": ARGUMENTS}}
    result = {"toolResult": {"toolUseId": "c1", "content": [{"text": SOURCE}]}}
    return {"messages": [user([{"text": QUESTION}]), said([made]), user([result]), said([{"text": answer}])]}


def langchain_messages(answer=RIGHT):
    made = {"id": "c1", "name": "search", "args": ARGUMENTS}
    return [
        {"type": "human", "data": {"content": QUESTION}},
        {"type": "ai", "content": [{"type": "tool_use", **made}], "tool_calls": [made]},
        {"type": "tool", "content": SOURCE, "tool_call_id": "c1"},
        {"lc": 1, "type": "constructor", "id": ["langchain", "AIMessage"], "kwargs": {"content": answer}},
    ]


def typed_parts(answer=RIGHT):
    def turn(role, *parts):
        return {"role": role, "content": [{"type": kind, "value": value} for kind, value in parts]}

    made = ("tool_call", json.dumps({"name": "search", "arguments": ARGUMENTS}))
    reply = turn("assistant", ("reasoning", "Or was it 1950?"), ("text", answer))
    return {
        "messages": [turn("user", ("text", QUESTION)), turn("assistant", made), turn("tool", ("text", SOURCE)), reply]
    }


def rollout(answer=RIGHT):
    _, *items = samples.responses_log()["request"]["input"]
    return {"responses_create_params": {"input": QUESTION}, "response": {"output": [*items, said(answer)]}}


def sharegpt(answer=RIGHT):
    made = json.dumps({"name": "search", "arguments": ARGUMENTS})
    turns = [("human", QUESTION), ("function_call", made), ("observation", SOURCE), ("gpt", answer)]
    return {"conversations": [{"from": role, "value": value} for role, value in turns]}


def tau_bench(answer=RIGHT):
    def action(name, arguments):
        return said(f"Thought:\nIt may be 1950.\nAction:\n{json.dumps({'name': name, 'arguments': arguments})}")

    turns = [action("search", ARGUMENTS), user(f"API output: {SOURCE}"), action("respond", {"content": answer})]
    return {"task_id": 0, "trial": 0, "traj": [user(QUESTION), *turns, user("###STOP###")]}


def tau2_bench(answer=RIGHT):
    made = {"role": "assistant", "tool_calls": [{"id": "c1", "name": "search", "arguments": ARGUMENTS}]}
    own = [user(None) | {"tool_calls": [{"id": "u"}]}, {"role": "tool", "content": answer, "requestor": "user"}]
    turns = [user(QUESTION), *own, made, {"id": "c1", "role": "tool", "content": SOURCE}, said(answer)]
    return {"simulations": [{"task_id": "7", "messages": turns}]}


def inspect_sample(answer=RIGHT):
    def turns(name, arguments, result):
        made = {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": name, "function": name, "arguments": arguments}],
        }
        return [made, returned(result, name) | {"function": name}]

    listed = [user(QUESTION), *turns("search", ARGUMENTS, SOURCE), *turns("submit", {"answer": answer}, answer)]
    return {"id": 1, "epoch": 1, "target": "GOLD-ANSWER", "messages": listed}


def atif(answer=RIGHT):
    searching = {
        "source": "agent",
        "message": "",
        "tool_calls": [{"tool_call_id": "c1", "function_name": "search", "arguments": ARGUMENTS}],
        "observation": {"results": [{"source_call_id": "c1", "content": SOURCE}]},
    }
    steps = [{"source": "user", "message": QUESTION}, searching, {"source": "agent", "message": answer}]
    return {"schema_version": "ATIF-v1.7", "session_id": "s", "steps": steps}


def langsmith(answer=RIGHT):
    def run(name, kind, second, inputs, outputs):
        times = {"start_time": at(second), "end_time": at(second + 1)}
        return {"id": name, "name": name, "run_type": kind, "inputs": inputs, "outputs": outputs, **times}

    listed = langchain_messages(answer)
    children = [
        run("first", "llm", 1, {"messages": [listed[:1]]}, {"generations": [[{"message": listed[1]}]]}),
        run("search", "tool", 2, {"input": QUERY}, {"output": listed[2]}),
        run("second", "llm", 3, {"messages": [listed[:3]]}, {"generations": [[{"message": listed[3]}]]}),
    ]
    root = run("graph", "chain", 0, {"messages": listed[:1]}, {"messages": listed})
    return root | {"end_time": at(9), "child_runs": children}


def observations(answer):
    offered = {"role": "tool", "content": {"type": "function", "function": {"name": "search", "description": answer}}}
    return [
        ("generation", "chat", json.dumps([user(QUESTION), offered]), json.dumps(call())),
        ("tool", "search", QUERY, SOURCE),
        ("generation", "chat", json.dumps({"messages": [user(QUESTION), call(), returned(SOURCE)]}), answer),
    ]


def langfuse(answer=RIGHT):
    listed = [
        {"id": f"o{n}", "traceId": "t", "type": kind.upper(), "name": name, "input": given, "output": output}
        | {"startTime": at(2 * n), "endTime": at(2 * n + 1)}
        for n, (kind, name, given, output) in enumerate(observations(answer))
    ]
    return {"id": "t", "input": QUESTION, "output": json.dumps(answer), "observations": listed}


def langfuse_spans(answer=RIGHT):
    def attributes(kind, given, output):
        return {f"langfuse.observation.{k}": v for k, v in {"type": kind, "input": given, "output": output}.items()}

    root = span(1, 0, 1, 9, attributes("span", json.dumps({"args": [QUESTION], "kwargs": {}}), answer))
    listed = enumerate(observations(answer), 2)
    return [root, *(span(n, 1, n, n + 1, attributes(kind, *content), name) for n, (kind, name, *content) in listed)]


def vercel_spans(answer=RIGHT):
    def ai(operation, **content):
        return {"ai.operationId": f"ai.{operation}"} | {f"ai.{k.replace('_', '.')}": v for k, v in content.items()}

    made = {"toolCallId": "c1", "toolName": "search", "input": QUERY}
    result = {"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": SOURCE}}
    asked = [user([{"type": "text", "text": QUESTION}])]
    later = [*asked, said([{"type": "tool-call", **made}]), {"role": "tool", "content": [result]}]
    model = "generateText.doGenerate"
    return [
        span(1, 0, 1, 9, ai("generateText", prompt=json.dumps({"prompt": QUESTION}), response_text=answer)),
        span(2, 1, 2, 3, ai(model, prompt_messages=json.dumps(asked), response_toolCalls=json.dumps([made]))),
        span(
            3, 1, 3, 4, ai("toolCall", toolCall_name="search", toolCall_args=QUERY, toolCall_result=json.dumps(SOURCE))
        ),
        span(4, 1, 5, 6, ai(model, prompt_messages=json.dumps(later), response_text=answer)),
    ]


def adk_spans(answer=RIGHT):
    """The tools run inside the model's span, and one more span merges their results."""

    def adk(**content):
        return {f"gcp.vertex.agent.{key}": json.dumps(value) for key, value in content.items()}

    log = gemini(answer)
    contents, tool = log["request"]["contents"], {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
    return [
        span(1, 0, 1, 20, {"gen_ai.operation.name": "invoke_agent"}),
        span(
            2, 1, 2, 9, adk(llm_request={"contents": contents[:1]}, llm_response={"content": contents[1]}), "call_llm"
        ),
        span(3, 2, 4, 5, tool | adk(tool_call_args=ARGUMENTS, tool_response={"result": SOURCE})),
        span(4, 2, 6, 7, tool | {"gen_ai.tool.name": "(merged tools)"}),
        span(5, 1, 10, 12, adk(llm_request=log["request"], llm_response=log["response"]["candidates"][0]), "call_llm"),
    ]


def tempo(answer=RIGHT):
    return {"batches": [{"instrumentationLibrarySpans": otlp(adk_spans(answer))["resourceSpans"][0]["scopeSpans"]}]}


def phoenix(answer=RIGHT):
    def nested(kind, given, output):
        return {"span_kind": kind, "attributes": {"input": {"value": given}, "output": {"value": output}}}

    agent = {"context": {"trace_id": "t", "span_id": "a"}, "start_time": at(0), "end_time": at(5)}
    tool = {"context.trace_id": "t", "context.span_id": "b", "parent_id": "a", "name": "search", "end_time": at(2)}
    return {"data": [agent | nested("AGENT", QUESTION, answer), tool | nested("TOOL", QUERY, SOURCE)]}


LOGS = {
    **{f.__name__: f for f in (gemini, adk_session, bedrock, typed_parts, rollout, sharegpt, tau_bench, tau2_bench)},
    **{f.__name__: f for f in (atif, langsmith, langfuse, tempo, phoenix)},
    "langchain": lambda answer: {"messages": langchain_messages(answer)},
    "inspect": lambda answer: {"version": 2, "eval": {"task": "t"}, "samples": [inspect_sample(answer)]},
    "langfuse spans": lambda answer: otlp(langfuse_spans(answer)),
    "vercel spans": lambda answer: otlp(vercel_spans(answer)),
}
FORMATS = samples.FORMATS | LOGS
