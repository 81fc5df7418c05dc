"""A project, as its admin uses it."""


class Project:
    def __init__(self, admin, upstream_url):
        self.admin, self.upstream_url = admin, upstream_url
        self.id = self._made(admin.post("/v1/projects", json={"name": "shop"}))["id"]
        self.path = f"/v1/projects/{self.id}"

    def http(self, name="probe", path="/echo", execute=None, **fields):
        execute = {"url": self.upstream_url + path} | (execute or {})
        return self.add({"name": name, "execute": execute, **fields})

    def mcp(self, name="wiki", path="/mcp", mcp=None, **fields):
        return self.add(
            {"name": name, "type": "mcp", "mcp": {"url": self.upstream_url + path} | (mcp or {}), **fields}
        )

    def add(self, body):
        return self._made(self.admin.post(f"{self.path}/tools", json=body))

    def agent(self, *tools):
        bindings = [{"tool_id": tool["id"]} for tool in tools]
        return self._made(
            self.admin.post(f"{self.path}/agents", json={"name": "a", "tool_bindings": bindings})
        )

    def patch(self, tool, **fields):
        return self.admin.patch(f"{self.path}/tools/{tool['id']}", json=fields)

    def call(self, tool, input=None, **body):
        """The response of the tool's own route."""
        return self.admin.post(f"{self.path}/tools/{tool['id']}/call", json={"input": input or {}, **body})

    def execute(self, name, args=None, user=None, **body):
        response = (user or self.admin).execute(name, args, project_id=self.id, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def found(self, query, **body):
        return [match["id"] for match in self.execute("tool_search", {"query": query}, **body)["result"]]

    def listing(self, user=None, **params):
        response = (user or self.admin).get("/api/v1/tools", params={"project_id": self.id, **params})
        assert response.status_code == 200, response.text
        return response.json()

    def listed(self, user=None, **params):
        """The ids of the listed tools that are not native."""
        listing = self.listing(user, **params)
        return [tool["id"] for tool in listing["tools"] if tool not in listing["native"]]

    def rules(self, *rules):
        assert self.admin.put("/api/v1/policy", json={"rules": rules}).status_code == 200

    def _made(self, response):
        assert response.status_code == 201, response.text
        return response.json()
