"""Scheduled retraining: a challenger is trained, compared with the current model, and promoted or not."""
