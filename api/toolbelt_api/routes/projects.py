"""Projects, which hold registered tools and agents."""

from datetime import datetime

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict
from sqlmodel import Session

from toolbelt.registry.definitions import Body
from toolbelt.registry.names import Name
from toolbelt.store import registry
from toolbelt_api.auth import Admin, Agent
from toolbelt_api.resources import IdempotencyKey, Page, Paged, created, resource_router
from toolbelt_api.state import Installed

root_router = resource_router("/v1/projects", "Projects")


class ProjectCreate(Body):
    name: Name


class Project(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    created_at: datetime
    updated_at: datetime


@root_router.post("", status_code=201, response_model=Project)
async def create_project(
    body: ProjectCreate, caller: Admin, request: Request, key: IdempotencyKey = None
) -> Response:
    def create(session: Session) -> Project:
        return Project.model_validate(registry.projects.create(session, caller, body.name))

    return await created(request, caller, key, create)


@root_router.get("")
async def list_projects(caller: Agent, installation: Installed, at: Paged) -> Page[Project]:
    rows, cursor = await installation.database.read(registry.projects.listing, caller, at.cursor, at.limit)
    return Page(data=[Project.model_validate(row) for row in rows], next_cursor=cursor)


@root_router.get("/{project_id}")
async def read_project(project_id: str, caller: Agent, installation: Installed) -> Project:
    return Project.model_validate(await installation.database.read(registry.projects.get, caller, project_id))
