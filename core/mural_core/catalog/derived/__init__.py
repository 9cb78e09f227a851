"""Values computed from the findings: measurements and totals."""
