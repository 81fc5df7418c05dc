"""Headers are valid on the wire, a context value is only ever text in them, and its echo is masked.

An input is a header's name and template, then a context key and its value, divided by NUL.
"""

import json
import re

import h11

from toolbelt.errors import ToolError
from toolbelt.registry.headers import CONTEXT_PREFIX, check_headers, credentials

SEEDS = [
    b"Authorization\0Bearer {{context:token}}\0token\0sk-0123456789",
    b"Cookie\0a={{ context: K }}; b={{context:k}}\0k\0{{context:k}}\\1",
    b"Authorization\0Basic {{context:k}}\0k\0dXNlcjpwYXNzd29yZDEyMw==",
    'X-Api-Version\0{{context:k}}\0k\0 clé "secrète"\t'.encode(),
]
MARK = "QkQ"


def check(data):
    name, template, key, value, *_ = (*data.decode(errors="replace").split("\0"), "", "", "")
    try:
        configured = check_headers({name: template})
    except ValueError:
        return
    try:
        sent = credentials(configured, None, {key: value})
    except ToolError as error:
        assert error.code in ("invalid_context", "missing_context")
        return
    assert sent.headers.keys() <= {name, CONTEXT_PREFIX + key}
    wire = [(name.encode(), text.encode()) for name, text in sent.headers.items()]
    request = h11.Request(method="GET", target="/", headers=[("host", "example.com"), *wire])
    assert h11.Connection(h11.CLIENT).send(request).count(b"\n") == len(wire) + 3

    secret = value.strip()
    if "Q" not in template:
        assert sent.headers[name] == credentials(configured, None, {key: MARK}).headers[name].replace(
            MARK, secret
        )
    is_sent = any(secret in text for text in sent.headers.values())
    if is_sent and len(secret) >= 8 and not re.search(r"[\[\]]", secret) and secret not in template:
        assert secret not in sent.mask.text(" ".join(sent.headers.values()))
        assert all(secret not in text for text in sent.mask.json(list(sent.headers.values())))
        assert json.dumps(secret) not in sent.mask.text(json.dumps([secret]))
