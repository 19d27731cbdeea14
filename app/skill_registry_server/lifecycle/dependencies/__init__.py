"""Dependencies between skills: the checks at publication, dependents, step permissions and the skill map."""
