"""Runs the example research agent on a model of your choice, or on scripted replies.

    python examples/research_agent.py
    OPENAI_BASE_URL=http://127.0.0.1:11434/v1 OPENAI_API_KEY=none \\
        python examples/research_agent.py --model qwen3 "How long is the ferry crossing to Orrin?"

The agent and its corpus are in drift_otel/demo/, so that `drift-otel demo` has them in an installed package.
"""

import argparse

from openai import OpenAI

import drift_otel as drift
from drift_otel.demo import scripted
from drift_otel.demo.agent import ResearchAgent

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("questions", nargs="*", default=scripted.QUESTIONS)
parser.add_argument("--model", help="a model at OPENAI_BASE_URL; without one, the replies are scripted")
parser.add_argument("--judge", default="local")
arguments = parser.parse_args()

drift.configure(judge=arguments.judge)
with OpenAI() if arguments.model else scripted.client() as client:
    agent = ResearchAgent(client, arguments.model or scripted.MODEL)
    for question in arguments.questions:
        print(f"> {question}")
        try:
            print(agent.main(question), end="\n\n")
        except drift.Blocked as blocked:
            print(blocked.report, end="\n\n")
