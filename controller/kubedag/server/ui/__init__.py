"""What the pages in static/ ask for. These routes change with the pages, and are no public API."""

from fastapi import APIRouter

from kubedag.server.ui import acts, dag, overview, task

__all__ = ["overview", "router"]

router = APIRouter()
for _module in (dag, task, acts):
    router.include_router(_module.router, prefix="/ui/dags/{dag_id}")
