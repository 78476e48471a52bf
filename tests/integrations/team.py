"""A scripted model for a supervisor and its researcher. It keeps no state, so any number may ask at once."""

import json
import re

from tests.integrations.facts import BAD, GOOD, PAGE

KEEPER = "Its first keeper was Maud Tessier."
INVENTED = "A storm in 1931 cost its owners 4,200 crowns."
LEADER = "consult"
"""The supervisor's tool. Its name says nothing of a sub-agent."""


def asking(*ways):
    """The question. A way is "wrong", "mend", "parallel", "pad" or "recall"."""
    return f"In what year did the Orlen Lighthouse open? ({' '.join(ways) or 'right'})"


def search(query: str) -> str:
    """Searches the web."""
    return PAGE


def reply_to(request):
    sent = json.dumps(request.get("messages") or request.get("input"))
    ways = ["", *re.findall(r"Lighthouse \w+\W+\(([a-z ]+)\)", sent)][-1]
    tools = {(tool.get("function") or tool)["name"]: tool.get("function") or tool for tool in request.get("tools", ())}
    has_results = re.search(r'"role": "tool"|"tool_result"|"function_call_output"', sent)
    name = next((name for name in tools if name in ("search", LEADER)), None)
    if name and not has_results and "recall" not in ways:
        (field,) = (tools[name].get("parameters") or tools[name]["input_schema"])["properties"]
        tasks = [f"Find when the Orlen Lighthouse opened. ({ways})", f"See when the Lighthouse opened. ({ways})"]
        return [(name, {field: task}) for task in tasks] if "parallel" in ways else (name, {field: tasks[0]})
    is_wrong = "wrong" in ways or ("mend" in ways and "was not accepted" not in sent)
    answer = BAD if is_wrong else KEEPER if "recall" in ways else f"{GOOD} {INVENTED}" if "pad" in ways else GOOD
    typed = next((name for name in tools if name in ("final_result", "Finding")), None)
    return (
        (typed, {"summary": answer})
        if typed
        else json.dumps({"summary": answer})
        if request.get("response_format")
        else answer
    )
