from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.scale.servers import another_engine, s3


@pytest.fixture(scope="module")
def second_host(docker_host):
    """Another engine, and an S3 server. Both are slow to start, so they start together."""
    with ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            bucket = pool.submit(stack.enter_context, s3())
            engine = stack.enter_context(another_engine())
        bucket.result()
        yield engine
