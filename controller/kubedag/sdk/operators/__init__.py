"""The operators and sensors of Airflow's standard provider, and KubernetesPodOperator."""
