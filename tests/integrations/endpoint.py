"""An OpenAI-compatible server on loopback that gives scripted replies, whole or streamed."""

import gzip
import json

from tests import loopback

USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}


class Endpoint(loopback.Server):
    """A reply is a text, a `(tool, arguments)` call, an HTTP status, or for Responses a list of output items."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"{self.address}/v1"
        self.reset()

    def reset(self):
        self.requests, self.replies, self.compress = [], [], False
        self.reply_to = lambda _: self.replies.pop(0)


class _Handler(loopback.QuietHandler):
    def do_POST(self):
        request = json.loads(self.body())
        self.server.requests.append(request)
        reply, number = self.server.reply_to(request), len(self.server.requests)
        if isinstance(reply, int):
            return self._send(reply, "application/json", '{"error": {"message": "refused"}}')
        whole, events = (_chat if "messages" in request else _response)(reply, number)
        if not request.get("stream"):
            return self._send(200, "application/json", json.dumps(whole))
        return self._send(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))

    def _send(self, status, kind, body):
        data = gzip.compress(body.encode()) if self.server.compress else body.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        if self.server.compress:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(data)


def _chat(reply, number):
    head = {"id": f"chat-{number}", "created": 1, "model": "scripted"}
    if isinstance(reply, str):
        message, reason = {"role": "assistant", "content": reply}, "stop"
        deltas = [{"role": "assistant", "content": reply[:9]}, {"content": reply[9:]}]
    else:
        sent = json.dumps(reply[1])
        call = {"id": f"call-{number}", "type": "function", "function": {"name": reply[0], "arguments": sent}}
        message, reason = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        opening = {**call, "index": 0, "function": {"name": reply[0], "arguments": sent[:5]}}
        rest = {"index": 0, "function": {"arguments": sent[5:]}}
        deltas = [{"role": "assistant", "tool_calls": [opening]}, {"tool_calls": [rest]}]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": USAGE}]
    events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": USAGE}, [*events, "[DONE]"]


def said(text):
    part = {"type": "output_text", "text": text, "annotations": []}
    return {"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": [part]}


def _response(reply, number):
    if isinstance(reply, tuple):
        call = {"call_id": f"call-{number}", "name": reply[0], "arguments": json.dumps(reply[1])}
        reply = [{"type": "function_call", "id": f"item-{number}", **call}]
    output = [said(reply)] if isinstance(reply, str) else reply
    head = {"id": f"response-{number}", "object": "response", "created_at": 1, "model": "scripted"}
    whole = {
        **head,
        "status": "completed",
        "output": output,
        "usage": {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18},
    }
    events = [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [json.dumps(event) for event in events]
