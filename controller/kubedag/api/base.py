"""What every resource shares."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

GROUP = "kubedag.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

Json = dict[str, Any]


class Model(BaseModel):
    """Written by kubedag. Unknown fields are ignored, so that a rollback can read what a newer release wrote."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        frozen=True,
        defer_build=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Spec(Model):
    """Written by users. An unknown field is a typo."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        # The API server drops them too.
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)

    def require_one_of(self, *fields: str) -> None:
        given = [to_camel(name) for name in fields if getattr(self, name) is not None]
        if len(given) != 1:
            found = (
                f"found {' and '.join(given)}"
                if given
                else "found none (one with no settings is written like `empty: {}`)"
                if "empty" in fields
                else "found none"
            )
            raise ValueError(f"give exactly one of {', '.join(map(to_camel, fields))}; {found}")


class OwnerReference(Model):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool | None = None


class Metadata(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    owner_references: tuple[OwnerReference, ...] = ()


class Condition(Model):
    type: str
    """What the condition is about."""
    status: Literal["True", "False"]
    """Whether it holds."""
    reason: str
    """Why, in one word."""
    message: str = ""
    """Why, in a sentence."""
    last_transition_time: datetime
    """When `status` last changed."""
    observed_generation: int | None = None
    """The generation of the spec that was judged."""


def with_condition(conditions: tuple[Condition, ...], new: Condition) -> tuple[Condition, ...]:
    """Set a condition. Its transition time stays while its status does."""
    by_type = {condition.type: condition for condition in conditions}
    old = by_type.get(new.type)
    if old and old.status == new.status:
        new = new.but(last_transition_time=old.last_transition_time)
    return tuple({**by_type, new.type: new}.values())


def with_ending(
    conditions: tuple[Condition, ...], *, finished: bool, succeeded: bool, reason: str, now: datetime
) -> tuple[Condition, ...]:
    """Set the two conditions that `kubectl wait` is used with."""
    now = now.replace(microsecond=0)  # as in Kubernetes' own conditions
    for name, holds in (("Finished", finished), ("Succeeded", succeeded)):
        new = Condition(type=name, status="True" if holds else "False", reason=reason, last_transition_time=now)
        conditions = with_condition(conditions, new)
    return conditions


class Object(Model):
    """Anything that the API server stores."""

    api_version: ClassVar[str] = API_VERSION
    kind: ClassVar[str]
    plural: ClassVar[str]

    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def uid(self) -> str:
        return self.metadata.uid

    def owner(self, kind: str) -> OwnerReference | None:
        return next((owner for owner in self.metadata.owner_references if owner.kind == kind), None)

    def as_owner(self) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, "name": self.name, "uid": self.uid}

    @classmethod
    def manifest(
        cls,
        namespace: str,
        name: str,
        *,
        labels: Mapping[str, str] | None = None,
        owner: "Object | None" = None,
        **content: Any,
    ) -> Json:
        """The body that creates an object of this kind."""
        metadata: Json = {"namespace": namespace, "name": name}
        if labels:
            metadata["labels"] = dict(labels)
        if owner:
            metadata["ownerReferences"] = [{**owner.as_owner(), "controller": True}]
        return {"apiVersion": cls.api_version, "kind": cls.kind, "metadata": metadata, **content}


class Resource(Object):
    """One of kubedag's custom resources."""

    short_names: ClassVar[tuple[str, ...]] = ()
    # Heading to JSON path. A heading in parentheses shows only with `-o wide`.
    columns: ClassVar[Mapping[str, str]]
    selectable_fields: ClassVar[tuple[str, ...]] = ()
