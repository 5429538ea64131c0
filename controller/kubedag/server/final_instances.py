"""A finished run's instances, read from its one file in the archive. The API server would go through a namespace's."""

from kubedag.api.base import Json
from kubedag.api.dagrun import DagRun
from kubedag.api.states import ENDED
from kubedag.store.archive import ArchiveReader
from kubedag.store.base import run_folder


class FinalInstances(ArchiveReader):
    async def of(self, run: DagRun) -> list[Json]:
        """Empty unless the archive has the run as it is now, and all its instances had ended by then."""
        if not run.finished or run.status.change:
            return []
        saved = run if run.archived else await self.run(run.namespace, run.spec.dag, run.key)
        if saved is None or (saved.status.epoch, saved.status.end_date) != (run.status.epoch, run.status.end_date):
            return []
        body = await self._load(f"{run_folder(run.namespace, run.spec.dag, run.key)}/instances.json.gz")
        items: list[Json] = body["items"] if body else []
        return items if all(each["status"]["state"] in ENDED for each in items) else []
