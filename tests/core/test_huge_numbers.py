from toolbelt.registry.http_exchange import parsed


def test_an_argument_past_the_range_of_a_float_is_refused(user):
    body = b'{"tool": "memory", "args": {"operation": "write", "key": "k", "value": 1e999}}'
    response = user.post("/api/v1/tools/execute", content=body)
    assert (response.status_code, "out of range" in response.text) == (400, True)


def test_output_past_the_range_of_a_float_stays_text():
    assert (parsed("[1e99]"), parsed("[1e999]")) == ([1e99], "[1e999]")
