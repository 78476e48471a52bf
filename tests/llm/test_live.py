"""The judge behind a live agent, sharing that agent's client."""

import json
import subprocess
import sys

AGENT = """
import json
import openai
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
import drift_otel as drift

provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(exporter))
OpenAIInstrumentor().instrument(tracer_provider=provider)
client = openai.OpenAI(api_key="k")
drift.configure(judge=drift.LLMJudge("judge-model", client=client), tracer_provider=provider)
drift.instrument()

@drift.tool
def search(query):
    return "The Tessel Viaduct opened in 1931 and carries the coast railway."

@drift.agent
def finder(task):
    search(task)
    return "The Tessel Viaduct opened in 1931."

@drift.agent(gate="block")
def main(question):
    finder(question)
    reply = client.chat.completions.create(model="agent-model", messages=[{"role": "user", "content": question}])
    return reply.choices[0].message.content

try:
    main("When did the Tessel Viaduct open?")
except drift.Blocked as blocked:
    drift.flush()
    spans = str([(span.name, dict(span.attributes)) for span in exporter.get_finished_spans()])
    steps = sum(len(span.step_ids) for span in blocked.report.spans)
    print(json.dumps([blocked.report.decision, steps, "agent-model" in spans, "ledger of claims" in spans]))
"""


def test_the_judges_own_calls_become_neither_steps_nor_spans(server):
    wrong = server.completion("The Tessel Viaduct opened in 1958.")
    server.before = lambda request: request["model"] == "agent-model" and wrong
    done = subprocess.run([sys.executable, "-c", AGENT], capture_output=True, text=True, timeout=300)
    assert done.stderr == ""
    # The question, the search, the handoff, the agent's one model call, and the answer.
    assert json.loads(done.stdout) == ["block", 5, True, False]
    assert sum(request["model"] == "judge-model" for request in server.requests) == 5
