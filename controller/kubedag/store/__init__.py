"""What outlives objects or is too large for them: logs, large XComs, finished runs and places in schedules."""
