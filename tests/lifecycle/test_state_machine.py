"""Random walks through the lifecycle on two replicas, held against a model of the promises."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from tests.support.world import ok

VERSIONS = ["1.0.0", "1.0.1", "1.1.0", "1.2.0", "2.0.0", "2.1.0"]
LIVE = ("published", "deprecated")
LEVELS = ["read", "write", "admin"]
APPROVALS = {"read": 1, "write": 1, "admin": 2}
WHY = {"reason": "Because."}


@dataclass
class Version:
    number: str
    level: str
    parameters: set
    content: str = ""
    """The path of its executor, which is its own."""
    source_hash: str = ""
    status: str = "in_review"
    approvers: list = field(default_factory=list)
    released: bool = False
    canary: bool = False

    @property
    def awaits_release(self):
        return self.status in ("approved", "rolled_back") or (self.status in LIVE and self.canary)

    def needs_step_from(self, old):
        """The place of the number that must grow: 0 for major, 1 for minor, 2 for patch."""
        if old.parameters - self.parameters or LEVELS.index(self.level) > LEVELS.index(old.level):
            return 0
        return 1 if self.parameters - old.parameters else 2


class Walk:
    """Each step predicts a status from the model, asks the registry, and brings the model up to date."""

    def __init__(self, world, people, agents, seed):
        self.world, self.people, self.agents = world, people, agents
        self.rng, self.id = Random(seed), f"skill_{seed}"
        self.versions = {}
        self.disabled = False
        self.seen = Counter()
        self.revision = self.last_revision(0)

    def last_revision(self, after):
        return max((event["revision"] for event in self.world.events(after=after)), default=after)

    def pick(self, *likely):
        everything = list(self.versions.values())
        fitting = [each for each in everything if each.status in likely]
        return self.rng.choice(fitting if fitting and self.rng.random() < 0.85 else everything)

    def post(self, who, path, body, expected):
        response = self.people[who].post(f"/v1/skills/{self.id}/{path}".rstrip("/"), json=body)
        assert response.status_code == expected, (path, body, response.text, self.versions)
        self.seen[path.rpartition("/")[2], expected] += 1
        return expected == 200

    def live(self, with_canaries=True):
        found = [v for v in self.versions.values() if v.status in LIVE and (with_canaries or not v.canary)]
        return sorted(found, key=lambda each: each.number, reverse=True)

    def approvals_needed(self, version):
        counted = self.live(False)[:1] or [each for each in self.versions.values() if each.released]
        return max(APPROVALS[each.level] for each in [version, *counted])

    def is_approved(self, version):
        return len(version.approvers) >= self.approvals_needed(version)

    def reopen_reviews(self, previous):
        """When the current level rises, a later version of a lower level needs a new approval."""
        current = next(iter(self.live(False)), None)
        rank = LEVELS.index(current.level) if current else 0
        has_risen = rank > (LEVELS.index(previous[0].level) if previous else 0)
        for each in self.versions.values():
            if not (each.awaits_release or each.status == "in_review"):
                continue
            if has_risen and each.number > current.number and LEVELS.index(each.level) < rank:
                del each.approvers[self.approvals_needed(each) - 1 :]
            if each.status == "approved" and not self.is_approved(each):
                each.status = "in_review"

    def is_misnumbered(self, version):
        lower = [each for each in self.versions.values() if each.released and each.number < version.number]
        if base := max(lower, key=lambda each: each.number, default=None):
            grown = [a != b for a, b in zip(base.number.split("."), version.number.split("."), strict=True)]
            if grown.index(True) > version.needs_step_from(base):
                return True
        later = [v for v in self.live() if v.number > version.number and v.number[0] == version.number[0]]
        return bool(later) and later[-1].needs_step_from(version) == 0

    def register(self):
        parameters = {name for name in "ab" if self.rng.random() < 0.7}
        new = Version(self.rng.choice(VERSIONS), self.rng.choices(LEVELS, [6, 1, 1])[0], parameters)
        new.content = f"/{self.id}/{self.rng.getrandbits(40)}"
        manifest = self.world.manifest(
            self.id,
            new.number,
            permission_level=new.level,
            requires_approval=False,
            parameters={
                "type": "object",
                "properties": {name: {"type": "integer"} for name in sorted(parameters)},
            },
            executor={"type": "http", "url": self.world.executor.url + new.content},
        )
        old = self.versions.get(new.number)
        expected = 409 if old and old.released else 422 if self.is_misnumbered(new) else 201
        response = self.people["author"].post("/v1/skills", json=manifest)
        assert response.status_code == expected, (response.text, new, self.versions)
        self.seen["register", expected] += 1
        if expected == 201:
            new.source_hash = response.json()["source_hash"]
            self.versions[new.number] = new

    def review(self):
        version = self.pick("in_review")
        who = self.rng.choices(["first", "second", "author"], [4, 4, 1])[0]
        is_stale, approves = self.rng.random() < 0.1, self.rng.random() < 0.9
        waits = version.status == "in_review" or (version.awaits_release and not self.is_approved(version))
        repeats = version.status == ("approved" if approves else "rejected")
        expected = 403 if who == "author" else 409 if is_stale or not (waits or repeats) else 200
        body = {
            "decision": "approve" if approves else "reject",
            "source_hash": version.source_hash + "0" * is_stale,
        }
        if self.post(who, f"versions/{version.number}/review", body, expected) and waits:
            if approves and who in version.approvers:
                return
            version.approvers = [*version.approvers, who] if approves else []
            if not version.released:
                approved = "approved" if self.is_approved(version) else "in_review"
                version.status = approved if approves else "rejected"

    def publish(self):
        version, canary = self.pick("approved", "rolled_back"), self.rng.random() < 0.35
        approved, previous = self.is_approved(version), self.live(False)
        may = version.status in ("approved", "in_review", "rolled_back") and approved
        repeats = version.status == "published"
        promotes = repeats and version.canary and not canary
        if repeats:
            expected = 409 if promotes and not approved else 200
        else:
            expected = 409 if not may else 422 if self.is_misnumbered(version) else 200
        body = {"canary_agents": ["inside"]} if canary else {}
        if self.post("author", f"versions/{version.number}/publish", body, expected):
            version.canary = canary and (version.canary or not repeats)
            version.status, version.released = "published", True
            if promotes or not repeats:
                self.reopen_reviews(previous)

    def promote(self):
        version, previous = self.pick(*LIVE), self.live(False)
        may = version.status in LIVE and (not version.canary or self.is_approved(version))
        promoted = self.post("ops", f"versions/{version.number}/canary/promote", {}, 200 if may else 409)
        if promoted and version.canary:
            version.canary = False
            self.reopen_reviews(previous)

    def abort(self):
        version = self.pick(*LIVE)
        may = version.canary and version.status in (*LIVE, "rolled_back")
        if self.post("ops", f"versions/{version.number}/canary/abort", WHY, 200 if may else 409):
            version.status = "rolled_back"

    def roll_back(self):
        version = self.pick(*LIVE)
        others = [each for each in self.live(False) if each is not version]
        may = version.status == "rolled_back" or (version.status in LIVE and others)
        if self.post("ops", "rollback", WHY | {"from": version.number}, 200 if may else 409):
            version.status = "rolled_back"

    def deprecate(self):
        version = self.pick(*LIVE)
        if self.post(
            "author", f"versions/{version.number}/deprecate", WHY, 200 if version.status in LIVE else 409
        ):
            version.status = "deprecated"

    def retire(self):
        version = self.pick("deprecated")
        may = version.status in (*LIVE, "retired")
        if self.post("ops", f"versions/{version.number}/retire", WHY | {"force": True}, 200 if may else 409):
            version.status = "retired"

    def switch(self):
        self.disabled = self.rng.random() < 0.3
        self.post("ops", "disable" if self.disabled else "enable", WHY, 200)

    def step(self):
        steps = {self.register: 6, self.review: 7, self.publish: 7, self.roll_back: 3, self.abort: 2}
        steps |= dict.fromkeys([self.promote, self.deprecate, self.retire, self.switch], 1)
        [step] = self.rng.choices(list(steps), list(steps.values())) if self.versions else [self.register]
        before = (repr(self.versions), self.disabled)
        step()
        revision, self.revision = self.revision, self.last_revision(self.revision)
        if before != (repr(self.versions), self.disabled):
            assert self.revision > revision, "a change has no event"
        self.check_records()
        self.check_agent(self.rng.choice(list(self.agents)))

    def check_records(self):
        if self.versions:
            stored = ok(self.people["ops"].get(f"/v1/skills/{self.id}"))["versions"]
            assert {v["version"]: (v["status"], v["source_hash"]) for v in stored} == {
                v.number: (v.status, v.source_hash) for v in self.versions.values()
            }

    def gets(self, name, pinned=None):
        """The highest live version on its side that its grant covers. The current one's level counts too."""
        visible = self.live(with_canaries=name == "inside")
        for version in visible:
            counted = [version, *self.live(False)[:1]]
            if pinned in (None, version.number) and (
                name != "reader" or all(v.level == "read" for v in counted)
            ):
                return version
        return None

    def check_agent(self, name):
        """The agent is on the other replica, and asks as soon as the change has returned."""
        agent, executor = self.agents[name], self.world.executor
        offered = None if self.disabled else self.gets(name)
        assert agent.listed(ids=self.id).get(self.id) == (offered and offered.number)
        for pinned in None, self.rng.choice(VERSIONS):
            executor.requests.clear()
            arguments = {self.rng.choice("ab"): 1}
            answer = agent.invoke(self.id, arguments, version=pinned).json()
            version = self.gets(name, pinned)
            if version is None:
                withdrawn = any(v.released and v.status not in LIVE for v in self.versions.values())
                expected = ["skill_not_found"] + ["version_withdrawn"] * withdrawn
            elif self.disabled:
                expected = ["skill_disabled"]
            else:
                expected = ["ok" if version.parameters >= set(arguments) else "invalid_arguments"]
            assert answer["code"] in expected, (name, pinned, answer, self.versions)
            ran = [request.path for request in executor.requests]
            assert ran == ([version.content] if answer["code"] == "ok" else [])
            assert not ran or version.released
            self.seen[answer["code"]] += 1


def test_the_promises_hold_on_every_walk(start):
    world, replica = start(), start()
    people = {name: world.principal(name, ["reviewer"]) for name in ("first", "second")}
    people |= {"author": world.principal("author", ["author", "reviewer"], ["shop"]), "ops": world.ops}
    agents = {}
    for name, level in {"inside": "admin", "outside": "admin", "reader": "read"}.items():
        token = world.principal(name, grants=[{"skills": "*", "max_level": level}]).token
        agents[name] = replica.client(name, token)

    seen = Counter()
    for seed in range(8):
        walk = Walk(world, people, agents, seed)
        for _ in range(60):
            walk.step()
        seen += walk.seen

    # The walks went through what they are meant to test.
    steps = ["review", "publish", "rollback", "abort", "promote", "deprecate", "retire"]
    wanted = [(step, status) for step in steps for status in (200, 409)]
    wanted += [("register", 409), ("register", 422), ("publish", 422), ("review", 403)]
    wanted += ["ok", "invalid_arguments", "skill_not_found", "version_withdrawn", "skill_disabled"]
    assert [outcome for outcome in wanted if not seen[outcome]] == []
