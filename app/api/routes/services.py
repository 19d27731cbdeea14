from app.access import services
from app.access.services import Binding, ServiceRecord
from app.api.requests import Actor, Reg
from app.api.routing import make_router
from app.db.paging import Page
from app.lifecycle import domains
from app.lifecycle.domains import DomainRecord, Reservation
from app.manifest.fields import Name

router = make_router("Operations")


@router.get("/services")
async def list_services(registry: Reg, actor: Actor) -> Page[ServiceRecord]:
    return await services.list_services(registry.db, actor)


@router.put("/services/{name}")
async def bind_service(registry: Reg, actor: Actor, name: Name, body: Binding) -> ServiceRecord:
    """Binds a name that executors use to an address."""
    return await services.bind_service(registry.db, actor, name, body)


@router.delete("/services/{name}")
async def unbind_service(registry: Reg, actor: Actor, name: str) -> ServiceRecord:
    return await services.unbind_service(registry.db, actor, name)


@router.get("/domains")
async def list_domains(registry: Reg, actor: Actor) -> Page[DomainRecord]:
    return await domains.list_domains(registry, actor)


@router.put("/domains/{name}")
async def reserve_domain(registry: Reg, actor: Actor, name: Name, body: Reservation) -> DomainRecord:
    """Reserves a domain for certain teams and executor hosts."""
    return await domains.reserve_domain(registry, actor, name, body)


@router.delete("/domains/{name}")
async def free_domain(registry: Reg, actor: Actor, name: str) -> DomainRecord:
    return await domains.free_domain(registry, actor, name)
