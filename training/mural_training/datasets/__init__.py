"""Readers for labelled data sets, reviewed catalogs and unlabelled murals."""
