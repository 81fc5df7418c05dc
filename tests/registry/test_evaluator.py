import pytest

from toolbelt.errors import ToolError
from toolbelt.registry.evaluator import Evaluator


@pytest.fixture(scope="module")
async def evaluator():
    evaluator = Evaluator()
    yield evaluator
    await evaluator.aclose()


@pytest.mark.parametrize(
    ("mapping", "data", "expected"),
    [
        ({"z": {"var": "a"}, "b": [{"+": [1, 2]}, {}]}, {"a": None}, {"z": None, "b": [3, {}]}),
        ({"values": {"var": "a"}}, {"a": {"k": 1}}, {"values": {"k": 1}}),
        ({"map": [{"var": ""}, {"id": {"var": "n"}}]}, [{"n": 2**64 + 1}], [{"id": 2**64 + 1}]),
        ({"cat": ["#", {"var": "n"}]}, {"n": -(2**70)}, f"#{-(2**70)}"),
        ({"var": "a"}, {"a": {"var": "b"}, "b": 1}, {"var": "b"}),
        ({"var": "a"}, {"a": "[1]"}, "[1]"),
    ],
)
async def test_a_mapping_is_a_template_that_keeps_order_and_large_integers(
    evaluator, mapping, data, expected
):
    assert repr(await evaluator.map("org", mapping, data)) == repr(expected)


async def test_a_mapping_that_doubles_without_end_meets_the_work_budget(evaluator):
    double = {"cat": [{"var": "accumulator"}, {"var": "accumulator"}]}
    with pytest.raises(ToolError, match="budget"):
        await evaluator.map("org", {"reduce": [{"var": ""}, double, "ab"]}, list(range(60)))


async def test_patterns_may_look_ahead_but_not_backtrack_without_end(evaluator):
    schema = r'{"properties": {"a": {"pattern": "^(?!b)(a+)+\\1$"}}}'
    await evaluator.validate("org", schema, {"a": "aa"})
    for text in ("baa", "a" * 80 + "!"):
        with pytest.raises(ToolError, match=r"'a' argument|too much time"):
            await evaluator.validate("org", schema, {"a": text})


async def test_the_largest_reply_can_be_mapped(evaluator):
    rows = [{"id": n, "name": f"customer number {n}", "paid": n % 2 == 0} for n in range(150_000)]
    mapping = {"map": [{"filter": [{"var": ""}, {"var": "paid"}]}, {"label": {"cat": ["#", {"var": "id"}]}}]}
    assert (await evaluator.map("org", mapping, rows))[-1] == {"label": "#149998"}
