"""What users can read and do, for the command line, the REST API and the UI alike. Nothing here prints."""
