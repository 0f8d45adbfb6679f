"""Gathering the evidence of one root module, and having it judged. load.py has the main job."""
