"""Airflow-style workflows as Kubernetes objects."""
