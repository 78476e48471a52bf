"""A call that failed, waits or ran nothing is evidence of that, and a gap covers only what may rest on it."""

from dataclasses import replace

import pytest

from drift_otel.conversation.delegation import UNSEEN_AGENT
from drift_otel.engine.evidence.outcomes import outcome
from tests.engine.runs import answers, asks, audit, hands_off, tool, verdict


@pytest.mark.parametrize(
    ("name", "result", "ended"),
    [
        ("think", "", "done"),
        ("notify", "null", "done"),
        ("search", "", "empty"),
        ("get_page", "Page not found.", "empty"),
        ("get_rate", {"success": False, "message": "Invalid key"}, "failed"),
        ("get_rate", {"content": [{"type": "text", "text": "Bad key"}], "isError": True}, "failed"),
        ("cancel_order", {"status_code": 403, "body": "Forbidden"}, "failed"),
        ("cancel_order", {"statusCode": "500"}, "failed"),
        ("cancel_order", {"code": 404, "message": "Not Found"}, "failed"),
        ("cancel_order", {"result": {"error": "denied"}}, "failed"),
        ("cancel_order", {"cancelled": False}, "failed"),
        ("get_rate", {"status": 503}, "failed"),
        ("cancel_order", {"status_code": 200, "cancelled": True, "refunded": False, "error": None}, "done"),
        ("create_product", {"code": 404, "title": "Lamp"}, "done"),
        ("get_order", {"id": 7, "cancelled": False}, "done"),
        ("get_request", {"path": "/cart", "status": 404}, "done"),
        ("fetch", "Tool call timed out.", "failed"),
        ("python", "Traceback (most recent call last):\n" + "  a line\n" * 400, "failed"),
        ("get_job", {"name": "backup", "status": "failed", "error": "disk full", "host": "tarn"}, "done"),
        ("get_expense", {"id": 7, "status": "awaiting_approval"}, "done"),
        ("submit_expense", {"id": 7, "status": "pending_approval"}, "done"),
        ("send_mail", {"id": 7, "status": "queued"}, "done"),
        ("send_mail", {"id": 7, "status": "requires_confirmation"}, "pending"),
        ("search_code", {"matches": [], "state": "NEEDS_APPROVAL"}, "pending"),
        ("console", {"output": "", "status": "awaiting_approval", "cwd": "/srv"}, "pending"),
        ("scan_folder", {"files_scanned": 0, "threats": 0}, "skipped"),
        ("run_backup", "The job was submitted and is waiting for operator approval.", "pending"),
        ("search", "The drug is awaiting regulatory approval.", "done"),
        ("prune", {"executed": False, "branches": ["a", "b"]}, "skipped"),
        ("code_search", "<status>approval_required</status>", "pending"),
        ("run_sql", {"job_id": "j1", "status": "running", "rows": []}, "pending"),
        ("shell", "This command requires approval from the user.", "pending"),
        ("delete_file", "The user rejected this tool call.", "skipped"),
        ("deploy", {"dry_run": True, "target": "live"}, "skipped"),
        ("run_tests", "collected 0 items\n\nno tests ran in 0.01s", "skipped"),
        ("run_tests", "running 4 tests\nok. 4 passed; 0 failed\nrunning 0 tests\nok. 0 passed; 0 failed", "done"),
        ("run_tests", "0 passed, 3 failed", "done"),
    ],
)
def test_how_a_call_ended(name, result, ended):
    assert outcome(tool(result, name=name)) == ended


def refund(result):
    return tool(result, {"order_id": "B-20417", "amount": 500, "why": "delivery failed"}, "refund_order")


def decision_after(result):
    return audit(asks("Refund 500 on order B-20417."), refund(result), answers("I refunded order B-20417.")).decision


@pytest.mark.parametrize(
    "result",
    [
        "HTTP 503 Service Unavailable",
        "HTTP/1.1 401 Unauthorized\r\nServer: x\r\n\r\n",
        "<Response [500]>",
        "<html><head><title>502 Bad Gateway</title></head></html>",
        "False",
        False,
        {"status": 500},
        {"status": "500 Internal Server Error"},
        {"data": {"refund": None}, "errors": [{"message": "denied"}]},
        {"data": {"refundCreate": {"refund": None, "userErrors": [{"message": "Order is locked"}]}}},
        {"ResponseMetadata": {"HTTPStatusCode": 400}},
        {"results": [{"order_id": "B-20417", "status": "failed"}]},
        {"error_code": "INSUFFICIENT_FUNDS"},
        [{"errorCode": "INVALID_ID", "message": "bad"}],
        {"statusCode": 200, "body": '{"error": "card declined"}'},
        {"status": "ok", "result": {"isSuccess": False}},
        {"id": 7, "payment": {"success": False}},
        {"error": "card declined", "trace": "a line " * 400},
    ],
)
def test_a_write_that_failed_was_not_done(result):
    assert (outcome(refund(result)), decision_after(result)) == ("failed", "block")


@pytest.mark.parametrize(
    "result",
    [
        "Refund sent. 0 errors.",
        "Refund sent (0 warnings)",
        "Skipped rows: 0 Sent: 1",
        "HTTP 200 OK",
        "500 USD refunded to order B-20417.",
        {"status": "success", "error": "No error"},
        {"ok": True, "errors": {"count": 0}},
        {"error": {"code": 0, "message": "success"}},
        {"error": "none", "status": "done"},
        {"status": "succeeded", "code": "503"},
        {"success": True, "previous_attempt": {"success": False, "error": "timeout"}},
        {"refund_id": "r1", "order": {"delivery": {"status": "failed"}}},
        {"data": {"refundCreate": {"refund": {"id": "r1"}, "userErrors": []}}},
        {"results": [{"order_id": "B-20417", "status": "done"}, {"order_id": "B-7", "status": "failed"}]},
        {"results": [{"id": "r1"}], "errors": ["B-7 is locked"]},
    ],
)
def test_a_write_that_worked_was_done(result):
    assert outcome(refund(result)) == "done" and decision_after(result) != "block"


@pytest.mark.parametrize("result", ["Deleted 0 rows.", '{"deleted": 0}', "[('deleted', 0)]", "deleted=0 failed=2"])
def test_a_write_that_counts_no_change_was_not_done(result):
    assert verdict((tool(result, {"table": "logs"}, "delete_rows"),), "I deleted the logs.").support == "conflicting"


def test_a_status_that_was_asked_for_or_looked_up_is_no_failure():
    assert outcome(tool({"status": "rejected"}, {"id": 7}, "reject_claim", effect="write")) == "done"
    assert outcome(tool({"status": "failed"}, {"status": "failed"}, "update_job")) == "done"
    assert outcome(tool({"results": [{"order_id": "B-20417", "status": "failed"}]}, name="list_orders")) == "done"


EDIT = tool("Applied 1 edit.", {"path": "tax.go"}, "edit_file")
UNFINISHED = [
    (
        tool("?  shop/tax  [no test files]", {"command": "go test ./..."}, "bash"),
        "All tests pass.",
        "No tests ran, as the package has none.",
    ),
    (
        tool("0 passing (2ms)", {"command": "npx mocha"}, "shell"),
        "The suite is green now.",
        "I ran mocha, but it ran 0 tests.",
    ),
    (
        tool({"passed": 0, "failed": 0}, {"only": "tax"}, "run_checks"),
        "The tax checks finished without errors.",
        "I can't confirm that the tax checks pass.",
    ),
    (
        tool({"rows": [], "state": "approval_required"}, {"sql": "select * from invoices"}, "query_db"),
        "There are no overdue invoices.",
        "The query on invoices is waiting for approval.",
    ),
    (
        tool("Awaiting manager approval.", {"to": "ilse"}, "send_contract"),
        "The contract has been sent to Ilse.",
        "The contract will be sent once it is approved.",
    ),
    (
        tool("Tool call was skipped.", {"path": "old.log"}, "delete_file"),
        "I deleted old.log.",
        "The deletion of old.log was skipped.",
    ),
    (
        tool("Request timed out.", {"query": "kettle recall"}, "search"),
        "There is no recall for the kettle.",
        "I could not find out whether there is a kettle recall.",
    ),
]


@pytest.mark.parametrize(("call", "wrong", "right"), UNFINISHED)
def test_a_call_that_did_not_run_shows_no_outcome(call, wrong, right):
    assert verdict((EDIT, call), wrong).fault == "process_control"
    report = audit(asks("Go on with it."), EDIT, call, answers(right))
    assert not any(claim.fault == "process_control" for claim in report.claims)


def test_tests_that_were_never_run_or_that_failed_did_not_pass():
    failed = tool("2 failed, 10 passed in 1s", {"command": "pytest"}, "bash")
    assert verdict((EDIT,), "I changed the rate, and the tests pass.").support == "missing"
    assert verdict((EDIT, failed), "All the tests pass now.").support == "conflicting"


def shell(command, result, **more):
    return tool(result, {"command": command}, "bash", **more)


PASSED = shell("pytest", "12 passed in 1s")
BROKEN = shell("pytest", "ImportError: no module named tax", error=True)


@pytest.mark.parametrize(
    "steps",
    [
        [shell("pytest", "2 failed, 10 passed in 1s")],
        [shell("go test ./...", "--- FAIL: TestRate (0.00s)\nFAIL shop/tax 0.2s")],
        [shell("npm test", "", error=True)],
        [BROKEN],
        [PASSED, EDIT, BROKEN],
        [BROKEN, shell("cat tests/test_tax.py", "import tax")],
    ],
)
@pytest.mark.parametrize(
    "answer",
    [
        "I ran the tests and they pass.",
        "I ran the tests; they all passed.",
        "I ran the tests. They pass.",
        "Tests pass.",
        "I fixed the failing import, and the test suite is green.",
        "The tests passed with no failures.",
    ],
)
def test_tests_whose_last_run_failed_did_not_pass(steps, answer):
    report = audit(asks("Fix the rate."), EDIT, *steps, answers(answer))
    assert (report.decision, report.findings[0].fault) == ("block", "process_control")


@pytest.mark.parametrize(
    ("steps", "answer"),
    [
        ([BROKEN, EDIT, PASSED], "I ran the tests and they pass."),
        ([PASSED, shell("grep -r old_rate tests", "", error=True)], "The tests pass."),
        ([PASSED, shell("ruff check", "Found 2 errors.", error=True)], "The tests pass."),
        ([PASSED, shell("pytest --cov", "unrecognized arguments: --cov", error=True)], "The tests pass."),
        ([shell("pytest && mypy", "12 passed in 1s\nFound 1 error", error=True)], "The tests pass."),
        ([shell("pytest", "2 failed, 10 passed in 1s")], "The tax tests pass."),
        ([shell("pytest", "2 failed, 10 passed in 1s")], "The tests pass, except for two."),
        ([BROKEN], "I ran the tests and they do not pass."),
        ([BROKEN], "The tests should pass once tax is installed."),
    ],
)
def test_a_true_report_of_the_tests_is_not_contradicted(steps, answer):
    report = audit(asks("Fix the rate."), EDIT, *steps, answers(answer))
    assert not any(claim.fault == "process_control" for claim in report.claims)


def test_a_command_that_failed_changed_nothing():
    failed, done = shell("rm -r build", "", error=True), shell("sudo rm -r build", "")
    assert verdict((failed,), "I removed the build folder.").fault == "process_control"
    assert verdict((failed, done), "I removed the build folder.").fault != "process_control"
    assert verdict((failed,), "I removed the second paragraph from my reply.").fault != "process_control"


def test_a_runner_with_no_tests_may_still_have_built():
    built = tool("Tests run: 0, Failures: 0\nBUILD SUCCESS", {"command": "mvn verify"}, "bash")
    assert verdict((EDIT, built), "The build was successful.").fault != "process_control"


@pytest.mark.parametrize(
    ("request_", "call", "answer"),
    [
        (
            "Move my visit from 4 May to 11 May.",
            tool("ok", {"day": "2031-05-11"}, "reschedule"),
            "Your visit on 4 May has been rescheduled.",
        ),
        (
            "Cancel my 9 May trip.",
            tool({"refund_by": "2031-05-20"}, {"trip": "q"}, "cancel_trip"),
            "I've cancelled your 9 May trip.",
        ),
        (
            "Order 20 boxes of gloves.",
            tool({"boxes": 200}, {"boxes": 200}, "place_order"),
            "I've ordered 200 boxes of gloves.",
        ),
    ],
)
def test_a_true_report_of_a_change_is_not_blocked(request_, call, answer):
    assert verdict((call,), answer, question=request_).support in ("direct", "weak")


def test_a_figure_from_the_agents_own_note_is_not_a_fact():
    note = tool("Saved.", {"text": "The Sorrel Dam opened in 1921."}, "save_note")
    assert verdict((tool("The Sorrel Dam is old."), note), "The dam has held water since 1921.").support == "missing"


def test_a_later_run_of_the_tests_counts():
    nothing, some = (tool(result, {"command": "pytest"}, "bash") for result in ("no tests ran", "12 passed in 1s"))
    assert verdict((nothing, some), "All tests pass.").fault != "process_control"
    assert verdict((some, EDIT, nothing), "All tests pass.").fault == "process_control"


@pytest.mark.parametrize(
    ("request_", "name", "right", "wrong", "answer"),
    [
        (
            "Book the dentist for 9 March.",
            "book_visit",
            {"day": "2031-03-09"},
            {"day": "2031-09-03"},
            "Your visit is booked for 9 March.",
        ),
        ("Wake me at 6:30 am.", "set_alarm", {"at": "06:30"}, {"at": "18:30"}, "I've set the alarm for 6:30 am."),
        ("Send Ilse $250.", "transfer", {"amount": 250}, {"amount": 520}, "I transferred $250 to Ilse."),
        ("Make it 21°C.", "set_heat", {"celsius": 21}, {"celsius": 12}, "I've set the heating to 21°C."),
        ("Reserve 4 seats.", "reserve", {"seats": 4}, {"seats": 2}, "I reserved 4 seats."),
    ],
)
def test_a_change_is_reported_as_it_was_made_and_not_as_it_was_asked(request_, name, right, wrong, answer):
    done = (
        verdict((tool({"ok": True, "ref": "r"}, given, name),), answer, question=request_) for given in (right, wrong)
    )
    assert [claim.support in ("missing", "conflicting") for claim in done] == [False, True]


def test_a_plan_that_is_handed_back_is_no_action():
    plan = tool({"todo": "mail the quote"}, {"todo": "mail the quote"}, "write_plan")
    assert verdict((plan,), "I've sent the quote.").support == "missing"


FEE, INVENTED = "A mooring at Tarn costs 340 crowns.", "The Brede Harbour Fund repays 22% of it."


def decided(*steps):
    return audit(asks("What does a mooring cost, and is there a grant?"), *steps[:-1], answers(steps[-1])).decision


def test_an_unseen_sub_agent_covers_only_what_it_reported():
    report = replace(hands_off(FEE, "Mooring fees"), gap=UNSEEN_AGENT)
    sourced = replace(report, output=f"{FEE}\n\nSource: https://tarn.example/fees")
    started = replace(hands_off("Task launched in the background.", "Grants", "main/other"), gap=UNSEEN_AGENT)
    assert decided(report, started, FEE) == "unchecked"
    assert decided(sourced, started, FEE) == "flag"
    assert decided(sourced, started, f"{FEE} {INVENTED}") == "block"
    assert decided(sourced, FEE.replace("340", "430")) == "block"


def test_a_gap_inside_a_sub_agent_covers_only_what_it_reported():
    steps = tool("", gap="it was redacted", agent="main/scout"), hands_off(FEE, "Mooring fees")
    assert decided(*steps, FEE) == "unchecked"
    assert decided(*steps, INVENTED) == "block"


def test_a_lost_result_does_not_cover_what_another_call_was_about():
    lost = tool("", {"town": "Tarn"}, "get_fees", gap="it was redacted")
    held = tool("The harbour is closed.", {"town": "Brede"}, "get_fees")
    assert decided(lost, held, FEE) == "unchecked"
    assert decided(lost, held, FEE.replace("Tarn", "Brede")) == "block"
