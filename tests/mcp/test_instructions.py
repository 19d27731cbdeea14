import pytest
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.shared.exceptions import MCPError

from tests.support.agents import FILES, publish_folder

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("connect", ["2026-07-28"], indirect=True)
async def test_the_official_extension_verifies_every_file(world, connect):
    publish_folder(world)
    world.publish("size_guide", parameters=None, executor=None, instructions="Measure twice.")
    world.publish("order_status")
    async with connect(extensions=[SkillsClientExtension()]) as client:
        skills = client.extension(SkillsClientExtension)
        returns, sizes = (await skills.list_skills()).skills
        assert (returns.name, sizes.name) == ("returns", "size-guide")
        assert (await skills.get_skill(returns.uri)).skill == returns
        assert "Measure twice." in (await skills.read_file(sizes, sizes.uri)).text
        contents = [(await skills.read_file(returns, each.uri)).content for each in returns.resources]
        assert set(contents[1:]) == set(FILES.values())
        root = (await skills.read_directory("skill://returns")).resources
        assert [each.name for each in root] == ["returns", "assets", "references", "scripts"]


async def test_clients_without_the_extension_get_resources_and_prompts(world, connect):
    publish_folder(world)
    async with connect() as client:
        (resource,) = (await client.list_resources()).resources
        assert "Check the date" in (await client.read_resource(resource.uri)).contents[0].text
        (prompt,) = (await client.list_prompts()).prompts
        assert "Check the date" in (await client.get_prompt(prompt.name)).messages[0].content.text


async def test_only_granted_instructions_can_be_read(world, connect):
    publish_folder(world)
    publish_folder(world, "secrets")
    world.publish("returns-tool")
    async with connect(world.principal("narrow", grants=[{"skills": "returns*"}])) as client:
        assert len((await client.list_resources()).resources) == 1
        refusals = set()
        for path in (
            "secrets/SKILL.md",
            "absent/SKILL.md",
            "returns-tool/SKILL.md",
            "returns/../secrets/SKILL.md",
        ):
            with pytest.raises(MCPError) as refusal:
                await client.read_resource(f"skill://{path}")
            refusals.add((refusal.value.error.code, refusal.value.error.message))
        assert len(refusals) == 1


@pytest.mark.parametrize("connect", ["2026-07-28"], indirect=True)
async def test_the_official_extension_agrees_on_a_header_with_typed_values(world, connect):
    publish_folder(
        world, keys="a: [1.10, yes, True, 2026-03-05, 0x1F, 010, 1_0, .inf, null, {b: 2}]\nmetadata: {c: 1}\n"
    )
    async with connect(extensions=[SkillsClientExtension()]) as client:
        skills = client.extension(SkillsClientExtension)
        (skill,) = (await skills.list_skills()).skills
        assert "- 1.10\n" in (await skills.read_file(skill, skill.uri)).text


async def test_a_skill_that_only_a_person_may_start_is_a_prompt_and_nothing_else(world, connect):
    publish_folder(world, keys="disable-model-invocation: true\n")
    async with connect() as client:
        assert (await client.list_resources()).resources == []
        with pytest.raises(MCPError):
            await client.read_resource("skill://returns/SKILL.md")
        assert (await client.call_tool("returns", {})).is_error
        (prompt,) = (await client.list_prompts()).prompts
        assert "Check the date" in (await client.get_prompt(prompt.name)).messages[0].content.text
