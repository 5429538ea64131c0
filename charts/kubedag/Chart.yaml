apiVersion: v2
name: kubedag
description: Airflow-style workflows as Kubernetes objects, with no database
type: application
version: 0.2.0
appVersion: 0.2.0
# The resources have selectable fields.
kubeVersion: ">=1.31.0-0"
keywords: [airflow, dag, operator, workflow]
