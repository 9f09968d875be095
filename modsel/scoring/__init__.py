"""From predictions to scores and their uncertainty. Nothing here sees a model."""
