"""Maps feature names, nominal values and classes to each model's indexes."""
