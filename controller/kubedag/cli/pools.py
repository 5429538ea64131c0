"""`kubedag pools list`."""

from kubedag.cli.session import Session


async def list_pools(session: Session) -> None:
    client = await session.client()
    fields = ("name", "slots", "occupied", "waiting", "description")
    rows = [
        (pool.name, pool.spec.slots, pool.status.occupied, pool.status.waiting, pool.spec.description)
        for pool in await client.pools()
    ]
    session.listing((dict(zip(fields, row, strict=True)) for row in rows), fields, rows)
