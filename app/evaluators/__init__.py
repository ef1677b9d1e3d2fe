"""Evaluators for training loops. They run the pipeline's own functions, without its engine."""
