"""The server's settings. The chart gives them as environment variables."""

from pathlib import Path

from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KUBEDAG_", env_ignore_empty=True)

    server_host: str = "0.0.0.0"
    server_port: int = 8081
    # The path under which a proxy serves it. Requests work with and without it.
    server_root_path: str = ""
    store_path: Path = Path("/var/lib/kubedag")
    # Empty means all.
    namespaces: list[str] = []
