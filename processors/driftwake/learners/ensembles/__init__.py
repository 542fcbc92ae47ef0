"""Learners that combine or replace experts."""
