"""The Pool resource."""

from pydantic import Field

from kubedag.api.base import Model, Resource, Spec


class PoolSpec(Spec):
    """How much the tasks that name this pool may do at once."""

    slots: int = Field(ge=0)
    """How many slots there are. With 0, no task starts."""
    description: str | None = None
    """What the pool protects."""


class PoolStatus(Model):
    """How full it is. It lags by up to a second."""

    occupied: int = 0
    """Slots in use."""
    waiting: int = 0
    """Tasks that are ready and have no slot yet."""


class Pool(Resource):
    """Slots that the Dags of a namespace share."""

    kind = "Pool"
    plural = "pools"
    columns = {"Slots": ".spec.slots", "Occupied": ".status.occupied", "Waiting": ".status.waiting"}

    spec: PoolSpec
    status: PoolStatus = PoolStatus()
