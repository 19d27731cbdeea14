"""Searching as a person, who has no grants but may see skills."""

from app.access.principal import PEOPLE, Principal
from app.catalog.listing import Selection
from app.catalog.permission import browsing
from app.catalog.views import View
from app.lifecycle.store import can_see_release
from app.registry import Registry
from app.routing.offer import Offer
from app.routing.search import Ask, Found, check_length


async def search_visible(registry: Registry, actor: Principal, asked: Ask) -> Found:
    """Ranks the current version of each skill that the person may see. Nothing is recorded."""
    actor.require(*PEOPLE)
    check_length(registry.settings, query=asked.query)
    finder = await registry.routing.finder()
    request, shortfall = await finder.read(asked.query)
    skills = registry.catalog.skills
    current = (skill.current for skill in skills.values() if skill.current)
    view = View()
    view.offered = {
        each.skill.key: browsing(skills, actor, each) for each in current if can_see_release(actor, each)
    }
    offer = Offer(view, Selection())
    return Found(await finder.rank(request, offer, asked.k, True), offer.core, shortfall)
