"""Random Dags on the real cluster under faults, judged by a model and by a ledger outside the product."""
