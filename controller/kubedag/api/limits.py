"""Sizes past which input is refused."""

TASKS_PER_DAG = 20_000
MAP_LENGTH = 10_000
XCOM_BYTES = 64 * 1024 * 1024
XCOM_KEYS = 256
CONF_BYTES = 256 * 1024
# Sizes past which a status is kept small instead.
INLINE_XCOM_BYTES = 1024
HISTORY_ENTRIES = 100
MESSAGE_CHARACTERS = 1000
