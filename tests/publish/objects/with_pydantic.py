import decimal
from typing import Annotated

from pydantic import BaseModel, Field


class Person(BaseModel):
    name: str
    friends: list["Person"] = []


def invite(
    person: Person,
    _id: Annotated[int, Field(gt=0)],
    fee: decimal.Decimal = Field(decimal.Decimal(0), description="In euros."),  # noqa: B008
    token: str = "a secret default",
    most: float = float("inf"),
) -> Person:
    return Person(name=f"{person.friends[0].name} {_id} {fee!r} {token}")
