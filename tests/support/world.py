"""People and agents around a registry, and the steps that most tests begin with."""

from functools import cached_property

import httpx

from tests.support.servers import ADMIN_TOKEN


def ok(response, status=200):
    """The body of a response that must have this status."""
    assert response.status_code == status, response.text
    return response.json()


def refusal(response):
    return response.status_code, response.json()["code"]


def version_path(record):
    return f"/v1/skills/{record['id']}/versions/{record['version']}"


class Client(httpx.Client):
    def __init__(self, url, name=None, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Plain HTTP needs no certificates, and loading them is slow.
        super().__init__(base_url=url, headers=headers, timeout=60, verify=False)
        self.name, self.token = name, token

    def invoke(self, skill, arguments=None, key=None, **fields):
        body = {"skill": skill, "arguments": arguments or {}, **fields}
        return self.post("/v1/invoke", json=body, headers={"Idempotency-Key": key} if key else None)

    def listed(self, **query):
        """The version of each skill in its list, by id."""
        return {
            skill["id"]: skill["version"] for skill in ok(self.get("/v1/me/skills", params=query))["skills"]
        }


class World:
    """Everyone is made when first used. `author` and `approver` are in the team `shop`."""

    def __init__(self, server, executor):
        self.server = server
        self.url = server.url
        self.executor = executor
        self._clients = []
        self.admin = self.client("admin", ADMIN_TOKEN)

    def client(self, name=None, token=None, url=None):
        self._clients.append(Client(url or self.url, name, token))
        return self._clients[-1]

    def principal(self, name, roles=("agent",), teams=(), grants=None, **fields):
        body = {"name": name, "roles": list(roles), "teams": list(teams), **fields}
        client = self.client(name, ok(self.admin.post("/v1/principals", json=body), 201)["token"])
        if grants:
            self.grant(name, *grants)
        return client

    def grant(self, name, *grants):
        return ok(self.admin.put(f"/v1/principals/{name}/grants", json={"grants": list(grants)}))

    @cached_property
    def author(self):
        return self.principal("author", ["author"], ["shop"])

    @cached_property
    def reviewer(self):
        return self.principal("reviewer", ["reviewer"])

    @cached_property
    def ops(self):
        return self.principal("ops", ["ops"])

    @cached_property
    def approver(self):
        return self.principal("approver", ["approver"], ["shop"])

    @cached_property
    def agent(self):
        """It may use every skill, at every level."""
        return self.principal("agent", grants=[{"skills": "*", "max_level": "admin"}])

    def manifest(self, id="order_status", version="1.0.0", **fields):
        """A read skill whose executor path is `/ID`. A field given as None is left out."""
        manifest = {
            "id": id,
            "version": version,
            "permission_level": "read",
            "description": "Use when a customer asks how far along an order is.",
            "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}},
            "executor": {"type": "http", "url": f"{self.executor.url}/{id}"},
            "changelog": "What changed.",
        }
        return {field: value for field, value in (manifest | fields).items() if value is not None}

    def register(self, id="order_status", version="1.0.0", by=None, **fields):
        return ok((by or self.author).post("/v1/skills", json=self.manifest(id, version, **fields)), 201)

    def approve(self, record):
        review = {"decision": "approve", "source_hash": record["source_hash"]}
        for reviewer in (self.reviewer, self.admin):
            if record["status"] == "in_review":
                record = ok(reviewer.post(f"{version_path(record)}/review", json=review))
        return record

    def publish(self, id="order_status", version="1.0.0", by=None, options=None, **fields):
        """Registers, approves and publishes. `options` is the body of the publish."""
        record = self.approve(self.register(id, version, by, **fields))
        return ok((by or self.author).post(f"{version_path(record)}/publish", json=options or {}))

    def events(self, **query):
        return ok(self.admin.get("/v1/events", params={"limit": 500, **query}))["items"]

    def close(self):
        for client in self._clients:
            client.close()
