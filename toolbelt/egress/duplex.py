"""One connection from a sandbox, and how it is told of a refusal."""

from typing import NoReturn, Protocol

from toolbelt.errors import PolicyDenied, ToolbeltError, ToolError

REFUSED = "connection_refused"


class Duplex(Protocol):
    async def read(self) -> bytes:
        """Nothing at the end."""

    async def write(self, data: bytes, /) -> None: ...


def explain(error: ToolbeltError, host: str) -> ToolError:
    if isinstance(error, PolicyDenied):
        return ToolError(
            REFUSED,
            f"Toolbelt blocked the connection to {host}, which the permission policy does not allow. "
            "An admin can allow it with a networkHost rule.",
        )
    return ToolError(REFUSED, f"{error.message}.")


async def refuse(client: Duplex, error: ToolbeltError, host: str) -> NoReturn:
    """pip and npm show the reason phrase. curl and git show neither it nor the body of a failed CONNECT,
    so the error is also raised, for the workspace to put in the call's `notice`.
    """
    explained = explain(error, host)
    status = {"egress_blocked": 403, "policy_denied": 403, "invalid_arguments": 400}.get(error.code, 502)
    text = " ".join(explained.message.split()).encode("ascii", "replace")
    await client.write(
        b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n"
        % (status, text, len(text) + 1, text)
    )
    raise explained
