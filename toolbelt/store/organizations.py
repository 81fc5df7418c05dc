"""An organisation exists once it is named. Its row only counts changes to its policy and registry."""

from sqlmodel import Field, SQLModel

from toolbelt.store.prepared import Connection, Prepared


class Organization(SQLModel, table=True):
    __tablename__ = "organizations"

    id: str = Field(primary_key=True)
    revision: int


_REVISION = Prepared("SELECT revision FROM organizations WHERE id = :id")
_BUMP = Prepared(
    "INSERT INTO organizations (id, revision) VALUES (:id, 1)"
    " ON CONFLICT (id) DO UPDATE SET revision = organizations.revision + 1 RETURNING revision"
)


def revision(connection: Connection, organization_id: str) -> int:
    rows = _REVISION(connection, id=organization_id)
    return int(rows[0][0]) if rows else 0


def bump(connection: Connection, organization_id: str) -> int:
    """Also locks the row, so concurrent changes to one organisation take turns."""
    return int(_BUMP(connection, id=organization_id)[0][0])
