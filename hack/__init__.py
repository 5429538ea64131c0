"""Tools for working on kubedag."""
