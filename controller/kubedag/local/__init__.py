"""A cluster in one process, for running Dags on a laptop: the real controller and worker, with no Kubernetes."""
