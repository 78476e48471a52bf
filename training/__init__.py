"""Rebuilds the local judge's weights from labelled runs."""
