"""What people read: statistics, tables, charts and the report. Nothing is imported here, as charts are slow to load."""
