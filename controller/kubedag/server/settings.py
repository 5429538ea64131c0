"""The server's settings. The chart gives them as environment variables."""

from kubedag.store.settings import StoreSettings


class Settings(StoreSettings):
    server_host: str = "0.0.0.0"
    server_port: int = 8081
    # The path under which a proxy serves it. Requests work with and without it.
    server_root_path: str = ""
    # Empty means all.
    namespaces: list[str] = []
