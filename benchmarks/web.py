"""The web tools and the sandbox's proxy, against a site on loopback: `python -m benchmarks.web`."""

import itertools
import random

import httpx

from benchmarks.harness import Caller, measure, report, serial, service
from tests.web.sites import Answer, Site

DOWNLOAD_MB = 200


def page(paragraphs: int) -> Answer:
    words = (" ".join(f"word{random.randrange(20_000)}" for _ in range(60)) for _ in range(paragraphs))
    body = "".join(f"<p>{text}.</p>" for text in words)
    html = f"<html><title>Notes</title><body><article>{body}</article></body></html>"
    return Answer(html, headers={"Content-Type": "text/html; charset=utf-8"})


def main() -> None:
    with (
        Site() as site,
        service(trusted_hosts="127.0.0.1", search_provider="searxng", search_url=site.url) as stack,
    ):
        site.routes = {
            "/json": Answer({"ok": True}),
            "/small": page(20),
            "/large": page(2000),
            "/search": Answer({"results": [{"title": "Tea", "url": f"{site.url}/{n}"} for n in range(10)]}),
            "/download": lambda seen: Answer(itertools.repeat(bytes(1 << 20), DOWNLOAD_MB)),
        }
        caller = Caller(stack.user())
        bash = measure(caller.bash)
        report("warm bash", bash)

        def row(name: str, tool: str, count: int, **arguments: str) -> None:
            def once() -> None:
                caller.call(tool, {key: value.format(n=serial()) for key, value in arguments.items()})

            timing = measure(once, count)
            report(name, timing, f"{timing.median / bash.median:.1f} bash calls")

        row("http.get", "http.get", 200, url=site.url + "/json?{n}")
        row("web_fetch, 10 kB page", "web_fetch", 500, url=site.url + "/small?{n}")
        row("web_fetch, 1 MB page", "web_fetch", 5, url=site.url + "/large?{n}")
        row("web_search, live", "web_search", 100, query="tea {n}")
        row("web_search, cached", "web_search", 100, query="tea", mode="cached")
        row("web_search, indexed, 500 pages", "web_search", 20, query="word123 word45 {n}", mode="indexed")

        direct = measure(lambda: httpx.get(f"{site.url}/download", trust_env=False), 3, 1)
        for name, option in (("plain HTTP", ""), ("tunnel", "--proxytunnel")):
            command = f"curl -sf --noproxy '' {option} -o /dev/null {site.url}/download"
            timing = measure(lambda command=command: caller.call("bash", {"command": command}), 3, 1)
            rates = (f"{DOWNLOAD_MB / each.median * 1000:.0f} MB/s" for each in (timing, direct))
            report(f"curl in a sandbox, {name}; httpx on the host", *rates)


if __name__ == "__main__":
    main()
