"""A skill without an executor answers with its instructions."""

from skill_registry_server.invoke.call import CallContext, ExecutorResult


async def read_instructions(run: CallContext) -> ExecutorResult:
    manifest = run.release.manifest
    text = (manifest.instructions or "").strip("\n") or manifest.description
    data = {"instructions": text, "files": list(manifest.files)}
    # An `output` here describes what following the instructions yields, not this reply.
    return ExecutorResult(data, message="Follow these instructions.", has_data=False)
