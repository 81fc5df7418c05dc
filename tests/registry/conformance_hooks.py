import itertools
import json
import os

import schemathesis

KNOWN_IDS = json.loads(os.environ["KNOWN_IDS"])
turns = itertools.count()


def aimed_at_loopback(value):
    if isinstance(value, list):
        return [aimed_at_loopback(item) for item in value]
    if isinstance(value, dict):
        return {
            key: os.environ["NOWHERE"] if key == "url" and isinstance(item, str) else aimed_at_loopback(item)
            for key, item in value.items()
        }
    return value


@schemathesis.hook
def before_call(context, case, kwargs):
    """Three requests in four name things that exist, so that they get past the 404."""
    case.body = aimed_at_loopback(case.body)
    if next(turns) % 4:
        for name, value in (case.path_parameters or {}).items():
            if name in KNOWN_IDS and not (str(value).startswith(name[:4] + "_") and case.method == "DELETE"):
                case.path_parameters[name] = KNOWN_IDS[name]
