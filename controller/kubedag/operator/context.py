"""The parts that the reconcilers share."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from cachetools import TTLCache

from kubedag.api.base import Object
from kubedag.api.taskinstance import TaskInstance
from kubedag.concurrency import Locks
from kubedag.core.run_lines import RunLines
from kubedag.history.pulls import Pulls
from kubedag.history.reader import History
from kubedag.history.renderer import Renderer
from kubedag.kube import Api
from kubedag.operator.cache import Cache
from kubedag.operator.cluster import Cluster
from kubedag.operator.events import Events
from kubedag.operator.heartbeats import Heartbeats
from kubedag.operator.pod_logs import PodLogs
from kubedag.operator.pod_warnings import PodWarnings
from kubedag.operator.queue import Clock, Key, WorkQueue
from kubedag.operator.revisions import Revisions
from kubedag.operator.settings import Settings
from kubedag.operator.sightings import Sightings
from kubedag.operator.slots import Slots
from kubedag.operator.subscriptions import Subscriptions
from kubedag.operator.tickets import Tickets
from kubedag.operator.views import Views
from kubedag.store.archive import Archive
from kubedag.store.base import Store


class Context:
    def __init__(
        self,
        settings: Settings,
        api: Api,
        store: Store,
        tickets: Tickets,
        clock: Clock,
        queue_for: Callable[[Key], WorkQueue],
    ) -> None:
        self.settings = settings
        self.store = store
        self.tickets = tickets
        self.now = clock
        self._queue_for = queue_for
        self.cache = Cache()
        self.cluster = Cluster(api, self.cache)
        self.archive = Archive(store)
        self.history = History(self.cluster, self.archive)
        self.pulls = Pulls(self.history, store)
        self.renderer = Renderer()
        self.events = Events(api, clock)
        self.revisions = Revisions(api, self.cache, self.history)
        self.heartbeats = Heartbeats(clock)
        self.sightings = Sightings(self.cache, self.cluster, clock)
        self.pod_warnings = PodWarnings(api, clock)
        self.slots = Slots(self.cache, settings.max_task_pods, self._enqueue, partial(self._enqueue, urgent=True))
        self.views = Views(self.cache, self.history, self.wake)
        self.subscriptions = Subscriptions(self.cache, self._enqueue)
        self.pod_logs = PodLogs(api, store, settings.max_log_bytes, self.cache, self.wake)
        # Held by whoever decides about an object: its reconciler, or the handler of a worker's call.
        self.locks: Locks[Key] = Locks()
        self.run_lines = RunLines()
        self.cache.runs.listeners.append(self.run_lines.observe)
        # The runs whose objects the controller is removing, by UID, with how many objects that is.
        self.retiring: dict[str, int] = {}
        # Keys that this controller has lately made up for runs, which therefore have no past in the store.
        self.new_keys: TTLCache[str, bool] = TTLCache(10_000, ttl=3600)

    def wake(self, each: Object) -> None:
        """A task that has a pod does not wait behind the thousands that a large run may have."""
        self._enqueue(Key.of(each), urgent=isinstance(each, TaskInstance) and each.status.live)

    def wake_at(self, each: Object, moment: datetime | None) -> None:
        if moment:
            self._queue_for(key := Key.of(each)).add_at(key, moment)

    def _enqueue(self, key: Key, *, urgent: bool = False) -> None:
        self._queue_for(key).add(key, urgent=urgent)
