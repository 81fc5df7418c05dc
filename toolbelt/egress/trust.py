"""The operator's exceptions to the rule that only public addresses may be reached."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network

from pydantic import Field

from toolbelt.egress.hosts import Address, address_of, canonical
from toolbelt.errors import SetupError
from toolbelt.settings import CommaList, Section

_WITH_PORT = re.compile(r"(\[.+\]|[^:]+):(\d{1,5})")
_NAME = re.compile(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")


class EgressSettings(Section):
    """Egress."""

    trusted_hosts: CommaList = Field(default_factory=list)
    """Non-public names (`*.corp` too), addresses or CIDRs that calls may reach, as `[org@]host[:port]`."""


@dataclass(frozen=True)
class TrustedHost:
    target: str | IPv4Network | IPv6Network
    port: int | None = None
    organization_id: str | None = None

    @classmethod
    def parse(cls, entry: str) -> "TrustedHost":
        organization_id, _, host = entry.rpartition("@")
        port = None
        if match := _WITH_PORT.fullmatch(host):
            host, port = match[1], int(match[2])
        host = canonical(host)
        try:
            target = host if _NAME.fullmatch(host) and not address_of(host) else ip_network(host, False)
        except ValueError:
            raise SetupError(
                f"TOOLBELT_TRUSTED_HOSTS has '{entry}', which is not a name, address or CIDR. "
                "Write, for example, wiki.corp, 10.0.0.0/8, [fd00::1]:8080 or acme@10.1.2.3:443"
            ) from None
        return cls(target, port, organization_id or None)

    def covers(self, organization_id: str, host: str, port: int, address: Address) -> bool:
        if self.organization_id not in (None, organization_id) or self.port not in (None, port):
            return False
        if not isinstance(self.target, str):
            return address in self.target
        return host.endswith(self.target[1:]) if self.target.startswith("*.") else host == self.target
