"""The REST API and the web UI. They run beside the controller, so that a busy page never slows scheduling."""
