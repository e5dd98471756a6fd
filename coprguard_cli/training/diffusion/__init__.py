"""Trains a diffusion model on marked pictures, and audits what it draws."""
