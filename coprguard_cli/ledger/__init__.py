"""The record of what was protected and what was audited."""
