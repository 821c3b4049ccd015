"""The OpenAPI schema and its page. Only `views` is imported before somebody asks for the schema."""
