"""A skill without an executor answers with its instructions."""

from skill_registry_server.invoke.call import Result, Run


async def read_instructions(run: Run) -> Result:
    manifest = run.release.manifest
    text = (manifest.instructions or "").strip("\n") or manifest.description
    data = {"instructions": text, "files": list(manifest.files)}
    # An `output` here describes what following the instructions yields, not this reply.
    return Result(data, message="Follow these instructions.", has_data=False)
