"""What users are handed: tables, paragraphs and plots, and the model that a result chose."""
