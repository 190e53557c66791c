"""Combining several models of the outcomes and the effects by their out-of-fold errors."""
