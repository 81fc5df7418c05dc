import json

from prometheus_client.parser import text_string_to_metric_families

from tests.stack import eventually


def test_metrics_count_each_outcome_once_and_need_the_operator_key(service, user):
    operator = service.operator()

    def total(name, **labels):
        samples = [
            s
            for family in text_string_to_metric_families(operator.get("/metrics").text)
            for s in family.samples
        ]
        return sum(
            s.value for s in samples if s.name == f"toolbelt_{name}" and s.labels.items() >= labels.items()
        )

    timeouts = {"name": "executions_total", "tool": "shell.eval", "outcome": "timeout"}
    before = total(**timeouts)
    slow = user.submit("shell.eval", {"command": "sleep 60"}, timeout=2)
    eventually(lambda: total("live_executions", status="running"))
    eventually(lambda: total(**timeouts) == before + 1 and user.wait(slow, 0)["finished_at"])
    assert total(**timeouts) == before + 1
    assert total("run_seconds_sum", tool="shell.eval") >= 2
    assert total("queue_wait_seconds_count", place="sandbox") >= 1
    assert total("workers", state="ready") == 1
    assert 'toolbelt_queue_depth{queue="convert"}' in operator.get("/metrics").text
    assert user.get("/metrics").status_code == 403


def test_the_log_is_json_with_the_execution_id_and_no_arguments(service, user):
    execution_id = user.call("bash", command="echo unlogged-words")["execution_id"]
    line = eventually(
        lambda: next((line for line in service.log().splitlines() if execution_id in line), None)
    )
    assert json.loads(line).items() >= {"execution_id": execution_id, "outcome": "succeeded"}.items()
    assert "unlogged-words" not in service.log()
