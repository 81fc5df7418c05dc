import secrets

import pytest

from toolbelt.convert.converter import Document, Options
from toolbelt.convert.sandboxed import SandboxedConverter
from toolbelt.errors import ToolError
from toolbelt.identity import Owner
from toolbelt.sandbox import engine, images
from toolbelt.sandbox.containers import Containers
from toolbelt.tools.call import Call


@pytest.fixture(scope="session", autouse=True)
def docker(docker_host):
    client = engine.connect()
    images.ensure_image(client, "convert")
    yield client
    client.close()


@pytest.fixture(scope="session")
async def converter(docker):
    converter = SandboxedConverter(Containers(docker, f"test-{secrets.token_hex(6)}"))
    yield converter
    await converter.aclose()


@pytest.fixture(scope="session")
def convert(converter):
    async def convert(content, name=None, *, charset=None, base_url=None, **options):
        content = content.encode() if isinstance(content, str) else content
        document = Document(content, name, None, charset, base_url)
        return await converter.convert(Call("id", Owner("acme", "ann"), None), document, Options(**options))

    return convert


@pytest.fixture
def refusal(convert):
    async def refusal(*arguments, **options):
        with pytest.raises(ToolError) as raised:
            await convert(*arguments, **options)
        return raised.value

    return refusal
