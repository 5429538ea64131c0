"""What runs inside a task's pod: Python 3.10 or later, with nothing installed."""
