import pytest

from tests.bounds.limits import TRIED_ONLY_HERE, Sender, named
from tests.web.sites import Site


@pytest.fixture(scope="module")
def sender(service):
    with Site() as site:
        yield Sender(service.user(), site)


@pytest.mark.parametrize("limit", TRIED_ONLY_HERE, ids=lambda limit: limit.name)
def test_a_limit_may_be_reached_and_its_refusal_names_it(sender, limit):
    assert limit.refusal(sender, limit.value) is None
    assert limit.says in limit.refusal(sender, limit.value + 1)


def test_a_crowd_of_unknown_fields_is_one_fault(sender):
    assert "over 100 fields" in sender.post("/v1/projects", name="shop", **named(100)).text
