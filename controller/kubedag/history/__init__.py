"""Reading runs, live or archived: for the controller, for the tasks that it serves, and for clients."""
