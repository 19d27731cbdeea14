from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.engine.factors import IndexedVersion
from skill_registry_server.search.engine.ranking import EncodedQuery
from skill_registry_server.search.engine.replay import replay
from skill_registry_server.search.engine.search_index import SearchIndex, SkillVersions
from tests.support.data import json_lines


def test_skipping_uncontended_cases_misses_none_that_the_new_skill_takes(shared_data):
    folder = shared_data / "routing" / "bfcl_live"
    skills, cases = (json_lines(folder / name) for name in ("skills.jsonl", "dev.jsonl"))
    fixed = {"version": "1.0.0", "permission_level": "read", "requires_approval": False}
    manifests = [Manifest(**skill, **fixed) for skill in skills]
    newcomers, requests = manifests[::50], [EncodedQuery.parse(case["query"]) for case in cases]
    index = SearchIndex()
    index.update(
        {each.key: SkillVersions([each], IndexedVersion(each)) for each in manifests if each not in newcomers}
    )

    taken = 0
    for new in map(IndexedVersion, newcomers):
        with index.preview(new, None):
            tops = index.top(requests, 1)
        won = {number for number, top in enumerate(tops) if top and top[0].key == new.manifest.key}
        outcomes = replay(index, requests, None, new, None)
        assert won == {number for number, each in outcomes.items() if each.after[0].key == new.manifest.key}
        assert len(outcomes) < len(requests) / 4
        taken += len(won)
    assert taken > 5
