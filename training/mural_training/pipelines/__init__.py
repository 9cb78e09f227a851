"""End-to-end runs, from a recipe to an exported model. Each resumes in its output directory."""
