"""Who is at risk: records, people and subgroups."""
