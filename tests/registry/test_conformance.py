from tests.registry import conformance


def test_generated_requests_get_the_replies_that_our_openapi_promises():
    # With no worker, /readyz rightly answers 503.
    options = ["--phases", "fuzzing", "--max-examples", "8", "--exclude-path", "/readyz", "--warnings", "off"]
    run = conformance.check(None, *options, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
