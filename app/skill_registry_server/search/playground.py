"""Searching as a person, who has no grants but may see skills."""

from skill_registry_server.access.principal import PEOPLE, Principal
from skill_registry_server.catalog.listing import ListFilter
from skill_registry_server.catalog.permission import browsing
from skill_registry_server.catalog.views import View
from skill_registry_server.search.offer import SearchScope
from skill_registry_server.search.search import BaseSearchRequest, SearchResults, check_length
from skill_registry_server.search.service import SearchService
from skill_registry_server.skills.lookup import can_see_release


async def search_visible(search: SearchService, actor: Principal, asked: BaseSearchRequest) -> SearchResults:
    """Ranks the current version of each skill that the person may see. Nothing is recorded."""
    actor.require(*PEOPLE)
    check_length(search.settings, query=asked.query)
    indexer = await search.indexer()
    request, shortfall = await indexer.read(asked.query)
    skills = search.catalog.skills
    current = (skill.current for skill in skills.values() if skill.current)
    view = View()
    view.offered = {
        each.skill.key: browsing(skills, actor, each) for each in current if can_see_release(actor, each)
    }
    offer = SearchScope(view, ListFilter())
    return SearchResults(await indexer.rank(request, offer, asked.k, True), offer.core, shortfall)
