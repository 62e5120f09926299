"""Charts and pages, from plain data. Nothing here knows a method, and nothing imports this until it draws."""
