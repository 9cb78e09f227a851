"""Reviewing the proposals of a table: the queue, the highlight and the decisions."""
