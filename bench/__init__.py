"""Benchmarks. Each sets kubedag beside a peer, measured in the same run on the cluster of `make up`."""
