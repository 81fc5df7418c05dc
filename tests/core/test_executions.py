import json

from tests.stack import Stack, eventually, stop

EXECUTIONS = "/api/v1/executions"


def events(user, execution_id, last_event_id=None):
    headers = {"Last-Event-ID": last_event_id} if last_event_id else {}
    with user.stream("GET", f"{EXECUTIONS}/{execution_id}/events", headers=headers) as response:
        fields = {}
        for line in response.iter_lines():
            name, _, value = line.partition(": ")
            fields[name] = value
            if name == "data":
                yield fields["id"], fields["event"], json.loads(value)


def text_of(stream, received):
    return "".join(data["text"] for _, kind, data in received if kind == stream)


def running(user, execution_id):
    eventually(lambda: user.wait(execution_id, 0)["status"] == "running")
    return execution_id


def test_a_submitted_call_can_be_polled_and_awaited(user):
    execution_id = user.submit(
        "bash", {"command": "until [ -e go ]; do sleep .02; done; echo done"}, label="l"
    )
    assert user.wait(execution_id, 0.1)["success"] is None
    user.result("shell.exec", command="touch go")
    execution = user.wait(execution_id)
    assert (execution["status"], execution["result"]["stdout"], execution["label"]) == (
        "succeeded",
        "done\n",
        "l",
    )


def test_calls_to_one_shell_run_in_the_order_accepted(user):
    ids = [user.submit("bash", {"command": f"echo {number} >> order"}) for number in range(60)]
    user.wait(ids[-1])
    assert user.result("bash", command="cat order")["stdout"].split() == [str(n) for n in range(60)]


def test_output_streams_live_and_resumes_without_repeats(user):
    command = r"printf 'a\342\202'; until [ -e go ]; do sleep .02; done; printf '\254'; echo e >&2"
    execution_id = user.submit("bash", {"command": command})
    last_id, _, first = next(event for event in events(user, execution_id) if event[1] == "stdout")
    assert first["text"] == "a"
    user.result("shell.exec", command="touch go")
    rest = list(events(user, execution_id, last_id))
    assert (text_of("stdout", rest), text_of("stderr", rest)) == ("€", "e\n")
    assert rest[-1][2]["result"]["stdout"] == "a€"


def test_a_finished_call_streams_its_whole_output_even_when_the_result_is_cut(user):
    for count in (3, 100_000):
        execution_id = user.submit("bash", {"command": f"seq {count}"})
        user.wait(execution_id)
        assert text_of("stdout", events(user, execution_id)).split() == [str(n + 1) for n in range(count)]


def test_cancelling_stops_a_running_call_and_drops_a_queued_one(user):
    first = running(user, user.submit("bash", {"command": "echo begun; touch begun; sleep 60"}))
    second = user.submit("bash", {"command": "touch ran"})
    third = user.submit("bash", {"command": "ls"})
    eventually(lambda: user.result("shell.exec", command="test -e begun")["success"])
    assert user.post(f"{EXECUTIONS}/{second}/cancel").json()["status"] == "cancelled"
    cancelled = user.post(f"{EXECUTIONS}/{first}/cancel").json()
    assert (cancelled["status"], cancelled["result"]["stdout"]) == ("cancelled", "begun\n")
    assert user.wait(third)["result"]["stdout"] == "begun\n"
    assert user.post(f"{EXECUTIONS}/{third}/cancel").json()["status"] == "succeeded"


def test_listing_filters_pages_and_keeps_users_apart(service, user):
    agent = service.user("agent", user.organization_id, "ann")
    ids = [agent.execute("echo", label=f"l{n % 2}").json()["execution_id"] for n in range(5)]
    theirs = user.call("time.now")["execution_id"]

    def listed(client, **query):
        page = client.get(EXECUTIONS, params=query).json()
        rest = listed(client, **query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        return [execution["id"] for execution in page["data"]] + rest

    assert listed(agent, limit=2) == ids[::-1]
    assert listed(agent, label="l1") == [ids[3], ids[1]]
    assert listed(agent, user_id="user") == []
    assert listed(user) == [theirs, *ids[::-1]]
    assert listed(user, tool="time.now", status="succeeded") == [theirs]
    assert listed(service.user()) == []
    assert agent.get(f"{EXECUTIONS}/{theirs}").status_code == 404


def test_without_a_worker_execute_gives_up_while_a_submitted_call_outlasts_redis(docker_host):
    with Stack(workers=0, max_queued_calls=2) as stack:
        user = stack.user()
        reply = user.execute("bash", {"command": "touch late"}, timeout=0.3).json()
        assert reply["error_code"] == "not_started"
        ids = [user.submit("bash", {"command": "ls"}) for _ in range(2)]
        over = user.execute("bash", {"command": "ls"})
        assert (over.status_code, over.headers["retry-after"]) == (429, "1")
        stop(stack.redis)
        stack.start_redis()
        stack.start_worker()
        assert [user.wait(execution_id)["result"]["stdout"] for execution_id in ids] == ["", ""]
