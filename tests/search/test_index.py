from hypothesis import given, settings
from hypothesis import strategies as st

from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.engine.calibration import Calibration
from skill_registry_server.search.engine.candidates import Candidate, CandidateSet
from skill_registry_server.search.engine.ranking import EncodedQuery, score
from skill_registry_server.search.engine.version_index import VersionIndex

WORDS = ["order", "refund", "stock", "invoice", "parcel", "订单"]


def manifest(skill_id, version, description):
    return Manifest(
        id=skill_id,
        version=version,
        description=description,
        permission_level="read",
        requires_approval=False,
    )


def ranked(index, manifests, query):
    matches = []
    for one in manifests:
        candidates = CandidateSet()
        candidates.put(one.key, Candidate(index.entry(one), ()))
        matches += score(index, Calibration(), candidates, [EncodedQuery.parse(query)])[0].top(1)
    return {(m.candidate.entry.manifest.id, m.candidate.entry.manifest.version): m.score for m in matches}


def version_of(skill_id, major):
    words = [WORDS[(ord(skill_id[-1]) * major + step * step) % len(WORDS)] for step in range(major + 1)]
    return manifest(skill_id, f"{major}.0.0", " ".join(words))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["sa", "sb", "sc", "sd"]), st.sets(st.integers(1, 4)))))
def test_updating_skill_by_skill_scores_like_building_anew(changes):
    updated, fresh, live = VersionIndex(), VersionIndex(), {}
    for key, majors in changes:
        live[key] = [version_of(key, major) for major in majors]
        updated.put(key, live[key])
        with updated.preview(version_of(key, 5), None):
            pass
    for key, manifests in live.items():
        fresh.put(key, manifests)

    manifests = [one for versions in live.values() for one in versions]
    after_updates, anew = (ranked(index, manifests, " ".join(WORDS)) for index in (updated, fresh))
    assert len(anew) == len(manifests)
    assert after_updates.keys() == anew.keys()
    assert all(abs(after_updates[name] - anew[name]) < 1e-5 for name in anew)


def test_other_versions_of_a_skill_do_not_change_its_score():
    index = VersionIndex()
    versions = [manifest("refund", f"{major}.0.0", "Refund a payment " * major) for major in range(1, 9)]
    index.put("refund", versions[:1])
    alone = ranked(index, versions[:1], "payment")
    index.put("refund", versions)
    assert ranked(index, versions[:1], "payment") == alone != {}
