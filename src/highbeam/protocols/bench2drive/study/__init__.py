"""Robustness studies: what each sensor fault or delay costs a driving model."""
