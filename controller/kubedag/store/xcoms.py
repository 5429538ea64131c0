"""XComs: small ones are in a status, large ones in the store."""

from kubedag.api import limits
from kubedag.api.dagrun import DagRun
from kubedag.api.names import hashed
from kubedag.api.tries import XCom
from kubedag.store.base import Store, StoreError, StoreReader, instance_folder


def _key(run: DagRun, instance: str, key: str) -> str:
    return f"{instance_folder(run, instance)}/xcoms/{hashed(key)}.json"


async def save(
    store: Store, run: DagRun, instance: str, key: str, text: bytes, length: int | None, *, sensitive: bool = False
) -> XCom:
    """A value that holds a secret goes to the store however small it is, because more people can read a status."""
    if len(text) <= limits.INLINE_XCOM_BYTES and not sensitive:
        return XCom(key=key, value=text.decode(), length=length)
    await store.put(_key(run, instance, key), text)
    return XCom(key=key, length=length)


async def load(store: StoreReader, run: DagRun, instance: str, xcom: XCom) -> bytes:
    """The value as JSON text."""
    if xcom.value is not None:
        return xcom.value.encode()
    text = await store.read(_key(run, instance, xcom.key))
    if text is None:
        raise XComLost(f"the XCom {xcom.key!r} of {instance} is no longer in the store")
    return text


class XComLost(StoreError):
    """Unlike other errors of the store, this does not pass."""
