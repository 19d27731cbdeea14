"""Index the filters of the logs of calls, searches and events"""

from skill_registry_server.db.indexes import add_index

revision = "0005"
down_revision = "0004"
breaking = False  # True if the previous release could not serve the result


def upgrade() -> None:
    add_index("calls_version_key_id_idx", "calls", ["version", "key", "id"])
    add_index("calls_code_id_idx", "calls", ["code", "id"], "code <> 'ok'")
    add_index("calls_source_id_idx", "calls", ["source", "id"], "source <> 'agent'")
    add_index("decisions_unmatched_idx", "decisions", ["id"], "choice IS NULL")
    add_index("decisions_unmatched_caller_idx", "decisions", ["caller", "id"], "choice IS NULL")
    add_index("events_type_revision_idx", "events", ["type", "revision"])
    add_index("events_actor_revision_idx", "events", ["actor", "revision"])
