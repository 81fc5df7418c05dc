"""An engine behind TCP or TLS, played by a relay on loopback to the engine that the tests use."""

import asyncio
import ssl
from contextlib import suppress

import docker
import pytest
import trustme

from tests.sandbox.driver import Driver
from toolbelt.sandbox.containers import Containers


async def copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
    writer.close()


def tls_for_both_sides(folder):
    authority, server = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(server)
    server.verify_mode = ssl.CERT_REQUIRED
    ca, client = str(folder / "ca.pem"), str(folder / "client.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(client)
    return server, docker.tls.TLSConfig((client, client), ca, verify=True)


@pytest.mark.parametrize("secure", [False, True])
async def test_sandboxes_run_on_a_remote_engine(containers, docker_host, tmp_path, monkeypatch, secure):
    async def relay(reader, writer):
        engine_reader, engine_writer = await asyncio.open_unix_connection(docker_host.removeprefix("unix://"))
        await asyncio.gather(copy(reader, engine_writer), copy(engine_reader, writer))

    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    server_tls, client_tls = tls_for_both_sides(tmp_path) if secure else (None, False)
    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=server_tls)
    address = f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    client = await asyncio.to_thread(docker.DockerClient, address, tls=client_tls)
    try:
        async with Driver.open(Containers(client, containers.installation_id)) as box:
            assert (await box.bash("wc -c", stdin="a" * 3_000_000)).stdout == "3000000\n"
    finally:
        client.close()
        server.close()
