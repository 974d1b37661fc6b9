"""The page, and the HTTP server behind it."""
