"""`kubedag version`."""

from importlib import metadata

from kubedag.cli.session import Session


def version(session: Session) -> None:
    number = metadata.version("kubedag")
    session.result({"version": number}, number)
