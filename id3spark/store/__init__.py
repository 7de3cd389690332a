"""Files: models, reports and versioned stores."""
