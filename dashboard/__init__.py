"""The pages: views, the live feed, templates and static files."""
