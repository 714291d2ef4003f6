"""Prompts, skills and custom agents that people keep as Markdown files."""
