"""No Docker engine is needed: compose itself reads the file, and the real programs read what it would give them."""

import json
import re
import subprocess

import pytest

from drift_otel.cli.serve import command as serve
from e2e.programs import ROOT, environment, installed

pytestmark = pytest.mark.e2e


def services(*options):
    command = [installed("docker-compose"), *options, "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def everything():
    return services("--profile", "fleet")


def test_plain_up_starts_the_collector_and_jaeger():
    assert set(services()) == {"collector", "jaeger"}


def test_ports_are_published_on_loopback_only(everything):
    assert {port["host_ip"] for service in everything.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_images_are_pinned_to_the_releases_that_these_tests_run(everything):
    images = {name: service["image"] for name, service in everything.items() if "image" in service}
    for name, image in images.items():
        program = installed("jaeger" if name == "jaeger" else "otelcol")
        assert re.search(r":(\d+\.\d+\.\d+)$", image)[1] in program
    assert len(images) == 3


@pytest.mark.parametrize("name", ["jaeger", "collector", "fleet-collector"])
def test_each_program_accepts_its_config_with_composes_settings(everything, name, tmp_path):
    service = everything[name]
    mount = service["volumes"][0]
    arguments = [argument.replace(mount["target"], mount["source"]) for argument in service["command"]]
    command = [installed("jaeger" if name == "jaeger" else "otelcol"), "validate", *arguments]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(service["environment"]), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_the_collector_lists_every_auditor_at_its_port(everything):
    auditors = {name: service for name, service in everything.items() if "build" in service}
    listens = {name: serve.make_context("serve", a["command"][1:]).params["listen"] for name, a in auditors.items()}
    listed = everything["fleet-collector"]["environment"]["AUDITORS"].strip("[]").split(", ")
    assert listed == [f"{name}:{port}" for name, (_, port) in listens.items()]
