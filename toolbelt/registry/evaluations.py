"""Users' schemas and mappings at work. This runs as the child process of `Evaluator`.

Each line in is `[operation, source, data]`, and each line out `[fault, result]`.
"""

import json
import re
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import datalogic_py
import jsonschema_rs

CPU_SECONDS = 2
MEMORY_BYTES = 2**30
MAPPING_OPERATIONS = 4_000_000

# Without the library's extensions, whose names (`type`, `values`, `timestamp`) are common field names.
_engine = datalogic_py.Engine(templating=True, families=[])
_LONG_DIGITS = re.compile(r"\d{19}")


class Fault(Exception):
    pass


@lru_cache(maxsize=256)
def _validator(schema: str) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(
            json.loads(schema), offline=True, validate_formats=False, mask="the value"
        )
    except ValueError as error:
        reason = str(error).partition("\n")[0]
        raise Fault(f"it is not a valid JSON Schema with only local references: {reason}") from None


def check_schema(schema: str, _: None) -> None:
    _validator(schema)


def validate(schema: str, arguments: Any) -> None:
    try:
        errors = list(islice(_validator(schema).iter_errors(arguments), 5))
    except ValueError as error:
        raise Fault(f"The arguments are not valid JSON: {error}") from None
    if errors:
        raise Fault("; ".join(_explain(error) for error in errors))


def _explain(error: jsonschema_rs.ValidationError) -> str:
    path = [str(part) for part in error.instance_path]
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        return f"Missing '{'.'.join([*path, error.kind.property])}' argument"
    subject = f"'{'.'.join(path)}' argument" if path else "arguments"
    return f"Invalid {subject}: {error.message[:500]}"


def check_mapping(mapping: str, _: None) -> None:
    try:
        _engine.compile(mapping)
    except datalogic_py.DataLogicError as error:
        raise Fault(f"it is not valid JSON Logic: {error}") from None
    for problem in _engine.check(mapping):
        if problem["code"] == "ArgumentForm":
            raise Fault(f"it is not valid JSON Logic: {problem['message']}")


def apply_mapping(mapping: str, data: Any) -> Any:
    """The library would round integers past 63 bits, so they pass through it as strings."""
    texts, large = [mapping, json.dumps(data)], dict[str, int]()

    def shield(digits: str) -> int | str:
        if -(2**63) <= int(digits) < 2**63:
            return int(digits)
        large[digits] = int(digits)
        return digits

    if any(_LONG_DIGITS.search(text) for text in texts):
        quoted = {digits for text in texts for digits in re.findall(r'"(-?\d{19,})"', text)}
        texts = [json.dumps(json.loads(text, parse_int=shield)) for text in texts]
        large = {digits: number for digits, number in large.items() if digits not in quoted}
    try:
        result = json.loads(_engine.eval_metered(texts[0], texts[1], MAPPING_OPERATIONS)[0])
    except datalogic_py.DataLogicError as error:
        raise Fault(f"The tool ran, but its output_mapping failed: {str(error)[:500]}") from None
    return _restore(result, large) if large else result


def _restore(value: Any, large: dict[str, int]) -> Any:
    if isinstance(value, list):
        return [_restore(item, large) for item in value]
    if isinstance(value, dict):
        return {key: _restore(item, large) for key, item in value.items()}
    return large.get(value, value) if isinstance(value, str) else value


def _serve() -> None:
    steps: list[Callable[[str, Any], Any]] = [check_schema, validate, check_mapping, apply_mapping]
    operations = {step.__name__: step for step in steps}
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    for line in sys.stdin.buffer:
        # The signal's default action ends the process, even inside native code.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        operation, source, data = json.loads(line)
        try:
            reply = [None, operations[operation](source, data)]
        except Fault as fault:
            reply = [str(fault), None]
        sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
